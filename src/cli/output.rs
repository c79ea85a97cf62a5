//! Printing: results to stdout, everything else to stderr.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use alloy::primitives::Address;
use anyhow::Result;
use chrono::DateTime;
use serde::Serialize;

pub use crate::util::json::name_of;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Table,
    Json,
}

impl Format {
    pub fn print<T: Serialize>(self, value: &T, table: impl FnOnce(&T) -> String) -> Result<()> {
        match self {
            Self::Json => print(&serde_json::to_string(value)?),
            Self::Table => print(&table(value)),
        }
    }
}

/// A closed pipe, as after `| head`, is not an error.
pub fn print(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn complain(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// Aligned columns of text. It is built column by column, so that each heading stands beside the
/// code that fills its cells.
pub struct TextTable<'a, Row> {
    rows: &'a [Row],
    headings: String,
    /// One for each row.
    lines: Vec<String>,
}

impl<'a, Row> TextTable<'a, Row> {
    pub fn of(rows: &'a [Row]) -> Self {
        Self {
            rows,
            headings: String::new(),
            lines: vec![String::new(); rows.len()],
        }
    }

    pub fn text<Cell: Display>(self, heading: &str, cell: impl Fn(&'a Row) -> Cell) -> Self {
        self.column(heading, cell, |text, width| format!("{text:<width$}  "))
    }

    /// Its cells are aligned to the right.
    pub fn number<Cell: Display>(self, heading: &str, cell: impl Fn(&'a Row) -> Cell) -> Self {
        self.column(heading, cell, |text, width| format!("{text:>width$}  "))
    }

    fn column<Cell: Display>(
        mut self,
        heading: &str,
        cell: impl Fn(&'a Row) -> Cell,
        pad: fn(&str, usize) -> String,
    ) -> Self {
        let cells = Vec::from_iter(self.rows.iter().map(|row| cell(row).to_string()));
        let widths = cells.iter().map(|cell| cell.chars().count());
        let width = widths.fold(heading.chars().count(), usize::max);
        self.headings += &pad(heading, width);
        for (line, cell) in self.lines.iter_mut().zip(cells) {
            *line += &pad(&cell, width);
        }
        self
    }

    pub fn render(self) -> String {
        self.render_with_notes(|_| String::new())
    }

    /// `notes` gives the whole lines that go under a row. Blank headings are left out.
    pub fn render_with_notes(self, notes: impl Fn(&Row) -> String) -> String {
        let mut text = match self.headings.trim_end() {
            "" => String::new(),
            headings => format!("{headings}\n"),
        };
        for (line, row) in self.lines.iter().zip(self.rows) {
            text += &format!("{}\n{}", line.trim_end(), notes(row));
        }
        text
    }
}

/// Names beside values, lined up.
pub fn facts<'a>(rows: impl IntoIterator<Item = (&'a str, String)>) -> String {
    TextTable::of(&Vec::from_iter(rows))
        .text("", |(name, _)| name)
        .text("", |(_, value)| value)
        .render()
}

/// The line under a table that was cut short.
pub fn more_rows(count: u64) -> String {
    match count {
        0 => String::new(),
        _ => format!("and {count} more; see --limit and --offset\n"),
    }
}

pub fn known(figure: Option<impl Display>) -> String {
    figure.map_or("?".to_owned(), |figure| figure.to_string())
}

/// Like [`known`], where there is room for a word.
pub fn or_unknown(figure: Option<impl Display>) -> String {
    figure.map_or("unknown".to_owned(), |figure| figure.to_string())
}

pub fn hex(address: Address) -> String {
    format!("{address:#x}")
}

pub fn utc(seconds: u64) -> String {
    let time = DateTime::from_timestamp(seconds.cast_signed(), 0).unwrap_or_default();
    time.format("%Y-%m-%d %H:%M").to_string()
}
