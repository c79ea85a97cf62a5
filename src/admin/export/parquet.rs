//! Parquet, with one row group in memory at a time.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use parquet::basic::Compression;
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, FixedLenByteArrayType, Int64Type,
};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;

use super::sink::Sink;
use super::tables::{Cell, Column, ColumnType};

const GROUP_ROWS: usize = 1 << 16;
const ABOUT_KEY: &str = "coldread";

pub struct Parquet {
    out: SerializedFileWriter<File>,
    buffers: Vec<Buffer>,
    rows: usize,
}

/// One column of the current row group. Its kind decides which lists are used.
struct Buffer {
    kind: ColumnType,
    /// For each row, 1 if it has a value.
    present: Vec<i16>,
    numbers: Vec<i64>,
    flags: Vec<bool>,
    bytes: Vec<u8>,
    /// Where each value ends in `bytes`.
    ends: Vec<usize>,
}

impl Parquet {
    pub fn new(file: File, columns: &[Column]) -> Result<Self> {
        let fields: String = columns.iter().map(field).collect();
        let schema = parse_message_type(&format!("message coldread {{ {fields} }}"))?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_column_dictionary_enabled("tx".into(), false);
        Ok(Self {
            out: SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties.build()))?,
            buffers: columns.iter().map(|&(_, kind)| Buffer::new(kind)).collect(),
            rows: 0,
        })
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.out.next_row_group()?;
        for buffer in &mut self.buffers {
            let mut column = group.next_column()?.context("a column is missing")?;
            std::mem::replace(buffer, Buffer::new(buffer.kind)).write(&mut column)?;
            column.close()?;
        }
        group.close()?;
        self.rows = 0;
        Ok(())
    }
}

/// Amounts are 38-digit decimals: a 64-bit integer would overflow, and a float would round.
fn field((name, kind): &Column) -> String {
    match kind {
        ColumnType::Number => format!("optional int64 {name};"),
        ColumnType::Time => format!("optional int64 {name} (TIMESTAMP(MILLIS, true));"),
        ColumnType::Text => format!("optional binary {name} (STRING);"),
        ColumnType::Flag => format!("optional boolean {name};"),
        ColumnType::Units => format!("optional fixed_len_byte_array(16) {name} (DECIMAL(38, 0));"),
        ColumnType::Usdc => format!("optional fixed_len_byte_array(16) {name} (DECIMAL(38, 6));"),
    }
}

impl Sink for Parquet {
    fn row(&mut self, cells: &[Cell]) -> Result<()> {
        for (buffer, cell) in self.buffers.iter_mut().zip(cells) {
            buffer.push(cell)?;
        }
        self.rows += 1;
        if self.rows == GROUP_ROWS {
            self.write_group()?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, about: &str) -> Result<()> {
        if self.rows > 0 {
            self.write_group()?;
        }
        let about = KeyValue::new(ABOUT_KEY.to_owned(), about.to_owned());
        self.out.append_key_value_metadata(about);
        self.out.close()?;
        Ok(())
    }
}

impl Buffer {
    fn new(kind: ColumnType) -> Self {
        Self {
            kind,
            present: Vec::new(),
            numbers: Vec::new(),
            flags: Vec::new(),
            bytes: Vec::new(),
            ends: Vec::new(),
        }
    }

    fn push(&mut self, cell: &Cell) -> Result<()> {
        self.present.push(i16::from(!matches!(cell, Cell::Null)));
        match cell {
            Cell::Null => {}
            Cell::Number(number) => self.numbers.push(i64::try_from(*number)?),
            Cell::Time(seconds) => self.numbers.push(seconds.saturating_mul(1000).try_into()?),
            Cell::Flag(flag) => self.flags.push(*flag),
            Cell::Units(units) | Cell::Usdc(units) => {
                self.bytes.extend(i128::try_from(units.0)?.to_be_bytes());
                self.ends.push(self.bytes.len());
            }
            Cell::Address(_) | Cell::Hash(_) | Cell::Name(_) => {
                write!(self.bytes, "{cell}")?;
                self.ends.push(self.bytes.len());
            }
        }
        Ok(())
    }

    fn write(self, column: &mut SerializedColumnWriter) -> Result<()> {
        let present = &self.present;
        let bytes = Bytes::from(self.bytes);
        let starts = [0].iter().chain(&self.ends);
        let spans = starts.zip(&self.ends);
        let slices = spans.map(|(&start, &end)| ByteArray::from(bytes.slice(start..end)));
        match self.kind {
            ColumnType::Number | ColumnType::Time => {
                write_values::<Int64Type>(column, &self.numbers, present)
            }
            ColumnType::Flag => write_values::<BoolType>(column, &self.flags, present),
            ColumnType::Text => {
                write_values::<ByteArrayType>(column, &Vec::from_iter(slices), present)
            }
            ColumnType::Units | ColumnType::Usdc => {
                let decimals = Vec::from_iter(slices.map(Into::into));
                write_values::<FixedLenByteArrayType>(column, &decimals, present)
            }
        }
    }
}

fn write_values<T: DataType>(
    column: &mut SerializedColumnWriter,
    values: &[T::T],
    present: &[i16],
) -> Result<()> {
    let column = column.typed::<T>();
    column.write_batch(values, Some(present), None)?;
    Ok(())
}
