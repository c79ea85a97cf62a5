//! Where rows go, and the two formats that are text.

use std::fmt::{self, Write as _};
use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::Result;

use super::tables::{Cell, Column};
use crate::util::time::iso_time;

pub trait Sink {
    fn row(&mut self, cells: &[Cell]) -> Result<()>;
    /// `about` goes in the file if its format has a place for it.
    fn finish(self: Box<Self>, about: &str) -> Result<()>;
}

impl fmt::Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Number(number) => write!(out, "{number}"),
            Self::Time(seconds) => out.write_str(&iso_time(*seconds)),
            Self::Address(address) => write!(out, "{address:#x}"),
            Self::Hash(hash) => write!(out, "{hash:#x}"),
            Self::Name(name) => out.write_str(name),
            Self::Flag(flag) => write!(out, "{flag}"),
            Self::Units(units) => write!(out, "{}", units.0),
            Self::Usdc(units) => write!(out, "{units}"),
        }
    }
}

pub struct Csv<W: Write> {
    out: csv::Writer<W>,
    field: String,
}

impl<W: Write> Csv<W> {
    pub fn new(out: W, columns: &[Column]) -> Result<Self> {
        let mut out = csv::Writer::from_writer(out);
        out.write_record(columns.iter().map(|(name, _)| name))?;
        let field = String::new();
        Ok(Self { out, field })
    }

    pub fn write(&mut self, cells: &[Cell]) -> Result<()> {
        for cell in cells {
            self.field.clear();
            write!(self.field, "{cell}")?;
            self.out.write_field(&self.field)?;
        }
        Ok(self.out.write_record(None::<&[u8]>)?)
    }

    pub fn into_inner(self) -> Result<W> {
        Ok(self.out.into_inner().map_err(|error| error.into_error())?)
    }
}

impl Sink for Csv<File> {
    fn row(&mut self, cells: &[Cell]) -> Result<()> {
        self.write(cells)
    }

    fn finish(self: Box<Self>, _about: &str) -> Result<()> {
        self.into_inner().map(drop)
    }
}

pub struct JsonLines {
    out: BufWriter<File>,
    columns: Vec<Column>,
}

impl JsonLines {
    pub fn new(file: File, columns: Vec<Column>) -> Self {
        let out = BufWriter::new(file);
        Self { out, columns }
    }
}

impl Sink for JsonLines {
    /// Amounts are strings, as in the API: most readers would round a large number.
    /// Nothing needs escaping, since every name and value is our own ASCII.
    fn row(&mut self, cells: &[Cell]) -> Result<()> {
        let mut separator = '{';
        for ((name, _), cell) in self.columns.iter().zip(cells) {
            write!(self.out, "{separator}\"{name}\":")?;
            match cell {
                Cell::Null => write!(self.out, "null")?,
                Cell::Number(_) | Cell::Flag(_) => write!(self.out, "{cell}")?,
                _ => write!(self.out, "\"{cell}\"")?,
            }
            separator = ',';
        }
        Ok(writeln!(self.out, "}}")?)
    }

    fn finish(mut self: Box<Self>, _about: &str) -> Result<()> {
        Ok(self.out.flush()?)
    }
}
