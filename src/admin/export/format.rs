//! The file formats.

use std::fs::File;
use std::path::Path;

use anyhow::Result;

use super::parquet::Parquet;
use super::sink::{Csv, JsonLines, Sink};
use super::tables::Column;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileFormat {
    Csv,
    JsonLines,
    Parquet,
}

impl FileFormat {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "csv" => Some(Self::Csv),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            "parquet" => Some(Self::Parquet),
            _ => None,
        }
    }

    pub(super) fn open(self, file: File, columns: Vec<Column>) -> Result<Box<dyn Sink>> {
        Ok(match self {
            Self::Csv => Box::new(Csv::new(file, &columns)?),
            Self::JsonLines => Box::new(JsonLines::new(file, columns)),
            Self::Parquet => Box::new(Parquet::new(file, &columns)?),
        })
    }
}
