//! Just enough of a YAML tree to walk a workflow.
//!
//! Nodes are stored in a flat list and an alias is just an index into it, so neither nesting nor
//! aliases can exhaust the stack or the memory. Truncated text yields the nodes before the cut.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser};

enum YamlItem {
    Text(String),
    /// A sequence's items, or a mapping's keys and values in turn.
    Children(Vec<usize>),
}

pub struct YamlDocument {
    items: Vec<YamlItem>,
    pub is_valid: bool,
}

#[derive(Clone, Copy)]
pub struct YamlNode<'a> {
    document: &'a YamlDocument,
    index: usize,
}

impl YamlDocument {
    pub fn parse(text: &str) -> Self {
        let mut document = Self {
            items: vec![YamlItem::Children(Vec::new())],
            is_valid: false,
        };
        document.is_valid = document.fill(text).is_some();
        document
    }

    fn fill(&mut self, text: &str) -> Option<()> {
        let mut open = vec![0];
        let mut anchors = HashMap::new();
        for event in Parser::new_from_str(text) {
            let parent = *open.last()?;
            let next = self.items.len();
            let child = match event.ok()?.0 {
                Event::Scalar(text, _, anchor, _) => {
                    self.items.push(YamlItem::Text(text.into_owned()));
                    anchors.insert(anchor, next);
                    next
                }
                Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                    self.items.push(YamlItem::Children(Vec::new()));
                    anchors.insert(anchor, next);
                    open.push(next);
                    next
                }
                Event::Alias(anchor) => *anchors.get(&anchor)?,
                Event::SequenceEnd | Event::MappingEnd => {
                    open.pop();
                    continue;
                }
                _ => continue,
            };
            if let YamlItem::Children(children) = &mut self.items[parent] {
                children.push(child);
            }
        }
        Some(())
    }

    pub fn root(&self) -> Option<YamlNode<'_>> {
        let stream = YamlNode {
            document: self,
            index: 0,
        };
        stream.items().next()
    }
}

impl<'a> YamlNode<'a> {
    pub fn text(self) -> Option<&'a str> {
        match &self.document.items[self.index] {
            YamlItem::Text(text) => Some(text),
            YamlItem::Children(_) => None,
        }
    }

    pub fn items(self) -> impl ExactSizeIterator<Item = Self> {
        let children = match &self.document.items[self.index] {
            YamlItem::Children(children) => &children[..],
            YamlItem::Text(_) => &[],
        };
        children.iter().map(move |&index| Self { index, ..self })
    }

    pub fn members(self) -> impl Iterator<Item = (&'a str, Self)> {
        let values = self.items().skip(1).step_by(2);
        let keys = self.items().step_by(2);
        keys.map(|key| key.text().unwrap_or_default()).zip(values)
    }

    pub fn get(self, key: &str) -> Option<Self> {
        let found = self.members().find(|(name, _)| *name == key);
        found.map(|(_, value)| value)
    }
}
