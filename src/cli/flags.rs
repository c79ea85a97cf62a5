//! An operation's input as a command's arguments, from the schema that its route and tool use.
//!
//! A required field is a positional argument, unless it is a choice. Any other is a flag.

use std::marker::PhantomData;

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value};

use crate::app;
use crate::util::input::{self, Field, Input};
use crate::util::json;

pub struct Flags<T> {
    given: Map<String, Value>,
    input: PhantomData<T>,
}

impl<T: Input> Flags<T> {
    pub fn read(self) -> app::Result<T> {
        Ok(input::read(self.given.into())?)
    }

    /// Sets a field that the command takes in another way too.
    pub fn with(mut self, name: &str, value: String) -> Self {
        self.given.insert(name.to_owned(), value.into());
        self
    }

    fn fields() -> impl Iterator<Item = Field<'static>> {
        input::fields(input::schema_of::<T>()).filter(|field| !field.has_fields())
    }
}

fn argument(field: Field<'static>) -> Arg {
    let name = kebab_case(field.name);
    let value_name = match (field.schema["title"].as_str(), field.kind()) {
        (Some(title), _) => title,
        (_, "integer") => "N",
        _ if !field.is_scalar() => "JSON",
        _ => &name,
    };
    let argument = Arg::new(field.name)
        .help(field.description().to_owned())
        .value_name(&*value_name.to_uppercase().replace('-', "_").leak())
        .required(field.is_required)
        .allow_negative_numbers(true);
    let choices = json::items(&field.schema["enum"]);
    match (field.is_required, choices) {
        (true, []) => argument,
        (true, _) => argument
            .long(&*name.leak())
            .value_parser(PossibleValuesParser::new(
                choices.iter().filter_map(Value::as_str),
            )),
        _ if field.kind() == "boolean" => argument
            .long(&*name.leak())
            .allow_negative_numbers(false)
            .action(ArgAction::SetTrue),
        _ if field.is_scalar() => argument.long(&*name.leak()),
        _ => argument
            .long(&*name.leak())
            .value_parser(|text: &str| json::strict(text.as_bytes())),
    }
}

fn kebab_case(name: &str) -> String {
    let spell = |letter: char| match letter {
        '_' => "-".to_owned(),
        'A'..='Z' => format!("-{}", letter.to_ascii_lowercase()),
        _ => letter.to_string(),
    };
    name.chars().map(spell).collect()
}

impl<T: Input> clap::Args for Flags<T> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::fields().map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<T: Input> clap::FromArgMatches for Flags<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let member = |field: Field| {
            let value = match field.is_scalar() {
                true if field.kind() == "boolean" => {
                    matches.get_flag(field.name).then_some(true)?.into()
                }
                true => matches.get_one::<String>(field.name)?.clone().into(),
                false => matches.get_one::<Value>(field.name)?.clone(),
            };
            Some((field.name.to_owned(), value))
        };
        Ok(Self {
            given: Self::fields().filter_map(member).collect(),
            input: PhantomData,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}
