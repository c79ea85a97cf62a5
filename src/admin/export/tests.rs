//! What only shows in the middle of an export, or in a large one.

use std::fs::File;

use ::parquet::file::reader::{FileReader, SerializedFileReader};
use ::parquet::record::RowAccessor;

use super::tables::{Cell, ColumnType};
use super::*;
use crate::app::App;
use std::sync::Arc;

use crate::db::{self, DatabaseFile};
use crate::indexer::Goal;
use crate::payers::Payers;
use crate::sim::{Node, market};
use crate::store::Index;
use crate::store::Writer;
use crate::{chain, config};

/// Exports six hours of the demo's market, and calls `meddle` with the progress after each step.
async fn export_while(meddle: fn(&Arc<Index>, &Interrupt, &ExportProgress)) -> Result<Exported> {
    let folder = tempfile::tempdir()?;
    let node = Node::start(Arc::new(market::chain(chain::now())))?;
    let (file, url) = (folder.path().join("config.toml"), node.url());
    let settings = "indexer.backfill = '7h'\nindexer.min_free_mib = 1";
    std::fs::write(&file, format!("rpc.8453 = ['{url}']\n{settings}"))?;
    let config = config::load_file_alone(&file)?;
    let index = Index::open(&config.data_dir)?;
    let indexer = App::new(config.clone()).indexer(Goal::CatchUp)?;
    indexer.run(Default::default()).await?;

    let interrupt = Interrupt::default();
    let payers = Payers::new(index.clone(), &config);
    let reports_file = DatabaseFile::new(db::REPORTS, index.data_dir());
    let nobody = Box::new(|| Ok(Default::default()));
    let exporter = Exporter {
        sellers: Sellers::new(payers, config.into(), reports_file, nobody),
        interrupt: interrupt.clone(),
        progress: Box::new(move |progress| meddle(&index, &interrupt, &progress)),
    };
    let request = ExportRequest {
        table: ExportTable::Transfers,
        address: None,
        window_seconds: Some(6 * 3600),
        to_block: None,
        dates: Dates::default(),
        rules: Default::default(),
        judged_over: None,
    };
    let out = tempfile::tempdir()?;
    let outcome = exporter.to_file(
        request,
        &out.path().join("out.parquet"),
        FileFormat::Parquet,
    );
    assert_eq!(out.path().read_dir()?.count(), usize::from(outcome.is_ok()));
    outcome
}

/// Drops the newest blocks, as a reorg does. `choose` gives the first to go from the last.
fn forget(index: &Arc<Index>, choose: fn(u64) -> u64) {
    let mut writer = Writer::open(index.clone()).unwrap();
    let to = writer.coverage().unwrap().whole.newest().unwrap();
    let from = choose(to);
    writer.forget(BlockRange { from, to }).unwrap();
}

#[tokio::test]
async fn an_export_fails_if_it_is_stopped_or_written_blocks_change() {
    let stopped = export_while(|_, interrupt, _| interrupt.raise()).await;
    assert!(stopped.unwrap_err().to_string().contains("stopped"));
    let changed = export_while(|index, _, _| forget(index, |_| 0)).await;
    assert!(changed.unwrap_err().to_string().contains("changed during"));
}

#[tokio::test]
async fn blocks_dropped_during_an_export_are_reported_as_unread() {
    let exported = export_while(|index, _, progress| {
        if progress.done < progress.total / 4 {
            forget(index, |newest| newest - 9);
        }
    });
    let FileMetadata { unread, blocks, .. } = exported.await.unwrap().about;
    assert_eq!(unread, [blocks.newest(10)]);
}

#[test]
fn parquet_keeps_every_row_across_row_groups() {
    const ROWS: u64 = 70_000;
    let file = NamedTempFile::new().unwrap();
    let sink = FileFormat::Parquet.open(file.reopen().unwrap(), vec![("n", ColumnType::Number)]);
    let mut sink = sink.unwrap();
    for number in 0..ROWS {
        sink.row(&[Cell::Number(number)]).unwrap();
    }
    sink.finish("{}").unwrap();
    let reader = SerializedFileReader::new(File::open(file.path()).unwrap()).unwrap();
    assert_eq!(reader.num_row_groups(), 2);
    let numbers = reader
        .into_iter()
        .map(|row| row.unwrap().get_long(0).unwrap());
    assert!(numbers.eq(0..ROWS.cast_signed()));
}
