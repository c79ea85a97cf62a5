//! Whether the index holds, or will hold, the history that demand verdicts need.

use anyhow::Result;

use super::{Diagnostic, Grade};
use crate::config::{Config, Retain};
use crate::payers::Payers;
use crate::payers::demand::{Outlook, Source};
use crate::store::Index;
use crate::util::words::duration;

const NAME: &str = "verdicts";

pub async fn check(config: &Config) -> Diagnostic {
    let outlook = match read(config).await {
        Ok(Some(outlook)) => outlook,
        Ok(None) => return Grade::Ok.of(NAME, "they have all seven days of funding history"),
        Err(error) => return Grade::Unchecked.of(NAME, format!("{error:#}")),
    };
    let (needed, settings) = (outlook.seconds_needed, &config.indexer);
    let enough = outlook.enough_backfill();
    if matches!(settings.retain, Retain::For(span) if span.seconds() <= needed) {
        let detail = format!(
            "they take {} of unbroken history, which indexer.retain never keeps",
            duration(needed)
        );
        let fix = format!("set indexer.retain and indexer.backfill to \"{enough}\" or more");
        return Grade::Warn.of(NAME, detail).fix(fix);
    }
    if outlook.source == Source::Watchlist {
        return Grade::Ok.of(NAME, &outlook);
    }
    if outlook.backfill.is_some() && settings.backfill.seconds() > needed {
        let detail = "they will be whole once `coldread serve` or `sync` has read the backfill";
        return Grade::Unchecked.of(NAME, detail);
    }
    let warning = Grade::Warn.of(NAME, &outlook);
    match outlook.backfill {
        Some(backfill) => warning.fix(format!("set indexer.backfill = \"{backfill}\"")),
        None => warning,
    }
}

async fn read(config: &Config) -> Result<Option<Outlook>> {
    if !Index::exists(&config.data_dir) {
        return Ok(Some(Outlook::of_an_empty_index(&config.payers)));
    }
    let payers = Payers::new(Index::open(&config.data_dir)?, config);
    Ok(payers.verdicts().await?.outlook)
}
