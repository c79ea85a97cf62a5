//! Tries one endpoint, and chooses the settings that it and the disk can serve.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::doctor::{self, Diagnostic, Grade, ProbedEndpoint, projection};
use crate::chain::BASE;
use crate::config::{BudgetedUrl, ChainId, Config, Endpoints, IndexerSettings, Retain, Span};
use crate::db;
use crate::directory::PUBLIC_LISTS;
use crate::indexer::cost::{self, BLOCKS_A_SECOND};
use crate::net::OperatorClient;
use crate::payers::demand::{HISTORY_SECONDS, LONGEST_DEFAULT_WINDOW};
use crate::store;
use crate::util::time::DAY;
use crate::util::words::count;

/// A 30-day window, and the week before it in which its buyers were funded.
const FULL_BACKFILL: u64 = LONGEST_DEFAULT_WINDOW + HISTORY_SECONDS;
const SHORTEST_BACKFILL: u64 = 60;
/// A backfill that would take longer than this is shortened.
const LONGEST_DOWNLOAD: u64 = 7 * DAY;

/// The settings that were chosen, and what they will cost.
#[derive(Serialize)]
pub struct BackfillPlan {
    pub backfill: String,
    pub backfill_seconds: u64,
    /// Why it is under 37 days, if it is.
    pub limited_by: Option<BackfillLimit>,
    pub retain: String,
    /// How long the backfill will take.
    pub seconds_left: Option<u64>,
    pub checks: Vec<Diagnostic>,
}

#[derive(Serialize)]
pub struct WrittenSettings {
    pub file: String,
    #[serde(flatten)]
    pub plan: BackfillPlan,
    /// Whether the directory reads the public discovery lists.
    pub public_lists: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BackfillLimit {
    Endpoint,
    Disk,
    /// More would take over a week to download.
    Time,
}

/// `data_dir` is as the file is to name it: a relative one is relative to the file.
pub async fn write(
    file: &Path,
    data_dir: &Path,
    url: BudgetedUrl,
    public_lists: bool,
) -> Result<WrittenSettings> {
    let mut config = Config {
        data_dir: file.parent().unwrap_or(Path::new("")).join(data_dir),
        ..Config::default()
    };
    let written = WrittenSettings {
        file: file.display().to_string(),
        plan: fit_to_endpoint(&mut config, url.clone()).await?,
        public_lists,
    };
    let data_dir = data_dir
        .to_str()
        .context("the data folder's name is not UTF-8")?;
    let text = settings(&written, data_dir, &url, config.indexer.poll.seconds());
    db::write_private(file, &text)?;
    Ok(written)
}

/// Makes `url` the one Base endpoint, and chooses `backfill`, `retain` and `poll` for it.
/// Any of the three that no longer has its default stays as it is.
pub async fn fit_to_endpoint(config: &mut Config, url: BudgetedUrl) -> Result<BackfillPlan> {
    config.rpc.insert(ChainId(BASE), Endpoints(vec![url]));
    let (mut endpoint, mut checks) = try_endpoint(config).await?;
    let (room, defaults) = (seconds_of_room(config)?, Config::default().indexer);
    let indexer = &mut config.indexer;

    let poll = poll_that_follows_the_head(&endpoint, indexer)?;
    if indexer.poll == defaults.poll {
        indexer.poll.0 = indexer.poll.0.max(poll);
    }
    let tried_seconds = match indexer.backfill == defaults.backfill {
        true => FULL_BACKFILL,
        false => indexer.backfill.seconds(),
    };
    endpoint.try_backfill(tried_seconds, indexer).await;
    let mut limited_by = None;
    if indexer.backfill == defaults.backfill {
        let (longest, limit) = longest_backfill(endpoint.history_seconds.unwrap_or(0), room)?;
        let in_time = longest_within_a_week(&endpoint, indexer, longest)?;
        limited_by = (in_time < longest).then_some(BackfillLimit::Time).or(limit);
        indexer.backfill = span(in_time);
    }
    match indexer.retain {
        Retain::For(usual) if indexer.retain == defaults.retain => {
            let fits = span(rounded_down(usual.seconds().min(room)));
            indexer.retain = Retain::For(fits.max(indexer.backfill));
        }
        Retain::For(own) if own < indexer.backfill => indexer.backfill = own,
        _ => {}
    }

    let backfill = indexer.backfill.seconds();
    checks.push(projection::backfill(Some(&endpoint), indexer, None));
    checks.push(projection::month(std::slice::from_ref(&endpoint), indexer));
    Ok(BackfillPlan {
        backfill: duration(backfill),
        backfill_seconds: backfill,
        limited_by,
        retain: match indexer.retain {
            Retain::For(span) => duration(span.seconds()),
            Retain::Forever => "forever".to_owned(),
        },
        seconds_left: endpoint.seconds_for(endpoint.blocks_in(backfill), indexer),
        checks,
    })
}

fn span(seconds: u64) -> Span {
    Span(Duration::from_secs(seconds))
}

/// Probes the Base endpoint of `config`, and no other chain's.
async fn try_endpoint(config: &Config) -> Result<(ProbedEndpoint, Vec<Diagnostic>)> {
    let mut trial = config.clone();
    trial.rpc.retain(|chain, _| *chain == ChainId(BASE));
    trial.indexer.backfill = span(FULL_BACKFILL);
    let survey = doctor::survey(&trial, &OperatorClient::new()?).await;
    let mut checks = survey.checks;
    let grave = |check: &&Diagnostic| match check.status {
        Grade::Fail => check.name == "endpoint",
        Grade::Warn => check.name == "logs",
        Grade::Unchecked => check.name == "history",
        Grade::Ok => false,
    };
    if let Some(check) = checks.iter().find(grave) {
        bail!("that endpoint cannot fill the index: {}", check.detail);
    }
    checks.retain(|check| check.name != "backfill");
    let endpoint = survey.sources.into_iter().next();
    Ok((endpoint.context("that endpoint serves no logs")?, checks))
}

/// Fails if no poll lets the endpoint keep up with the chain.
fn poll_that_follows_the_head(
    endpoint: &ProbedEndpoint,
    settings: &IndexerSettings,
) -> Result<Duration> {
    let widest = endpoint.width(settings);
    let refusal =
        format!("that plan cannot follow Base's head: it serves {widest} blocks a request");
    let advice = "choose a plan that serves 100 blocks or more at once, or has a larger budget";
    if let Some(timing) = endpoint.timing {
        // Each request repeats one block of the request before it.
        let served = widest.saturating_sub(1).max(1) as f64 / timing.seconds;
        let made = endpoint.blocks_a_second.unwrap_or(BLOCKS_A_SECOND as f64);
        ensure!(
            served > made,
            "{refusal}, and takes {:.1} s for each; {advice}",
            timing.seconds
        );
    }
    let allowance = endpoint.inspector.endpoint().budget().allowance();
    let Some(allowed) = allowance.sustained_calls_a_day() else {
        return Ok(Duration::ZERO);
    };
    cost::poll_within(allowed, widest).with_context(|| {
        let needed = count(cost::head_calls_a_day(cost::LONGEST_POLL, widest));
        let allowed = count(allowed);
        format!("{refusal}, so that takes {needed} calls a day, and it allows {allowed}; {advice}")
    })
}

/// The longest backfill up to `most` seconds that can be downloaded in a week.
fn longest_within_a_week(
    endpoint: &ProbedEndpoint,
    settings: &IndexerSettings,
    most: u64,
) -> Result<u64> {
    let fits = |backfill: u64| {
        let seconds = endpoint.seconds_for(endpoint.blocks_in(backfill), settings);
        endpoint.timing.is_none() || seconds.is_some_and(|seconds| seconds <= LONGEST_DOWNLOAD)
    };
    let shorter = |backfill: &u64| Some(rounded_down(backfill - 1));
    let candidates = std::iter::successors(Some(most), |backfill| {
        shorter(backfill).filter(|backfill| *backfill >= SHORTEST_BACKFILL)
    });
    let mut fitting = candidates.filter(|backfill| fits(*backfill));
    fitting
        .next()
        .context("that plan's budget leaves no calls for a backfill")
}

/// How many seconds of Base fit, with a tenth to spare for merges and busier days.
fn seconds_of_room(config: &Config) -> Result<u64> {
    let folder = &config.data_dir;
    let free = db::free_bytes(folder)
        .with_context(|| format!("cannot read the free space of {}", folder.display()))?;
    let used = doctor::size_of(&store::DATABASE, folder).unwrap_or(0);
    let bytes = (free + used).saturating_sub(config.indexer.min_free_mib << 20);
    Ok(bytes / 10 * 9 / cost::disk_bytes(BLOCKS_A_SECOND))
}

fn longest_backfill(history: u64, room: u64) -> Result<(u64, Option<BackfillLimit>)> {
    // A pruning node keeps dropping old blocks during the backfill, so a tenth is left as a margin.
    let served = if history < FULL_BACKFILL {
        history / 10 * 9
    } else {
        FULL_BACKFILL
    };
    ensure!(
        served >= SHORTEST_BACKFILL,
        "that endpoint serves under a minute of logs"
    );
    ensure!(
        room >= SHORTEST_BACKFILL,
        "the disk has no room for an index"
    );
    Ok(match served {
        _ if room < served => (rounded_down(room), Some(BackfillLimit::Disk)),
        FULL_BACKFILL => (served, None),
        _ => (rounded_down(served), Some(BackfillLimit::Endpoint)),
    })
}

fn unit_for(seconds: u64) -> (u64, &'static str) {
    let units = [(DAY, "d"), (3600, "h")].into_iter();
    let mut fitting = units.filter(|(unit, _)| seconds >= 4 * unit);
    fitting.next().unwrap_or((60, "m"))
}

fn rounded_down(seconds: u64) -> u64 {
    seconds - seconds % unit_for(seconds).0
}

fn duration(seconds: u64) -> String {
    let (unit, name) = unit_for(seconds);
    format!("{}{name}", seconds / unit)
}

fn settings(
    written: &WrittenSettings,
    data_dir: &str,
    url: &BudgetedUrl,
    poll_seconds: u64,
) -> String {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let mut base = quoted(url.url.expose().as_str());
    let limits = [
        ("second", url.calls_per_second.into()),
        ("day", url.calls_per_day),
        ("month", url.calls_per_month),
    ];
    let limits = limits.iter().filter(|(_, calls)| *calls > 0);
    let limits: String = limits
        .map(|(unit, calls)| format!(", calls_per_{unit} = {calls}"))
        .collect();
    if !limits.is_empty() {
        base = format!("{{ url = {base}{limits} }}");
    }
    let mut lines = vec![
        "# Written by `coldread init`. Every other setting keeps its default.".to_owned(),
        format!("data_dir = {}", quoted(data_dir)),
        "\n[rpc]".to_owned(),
        format!("{BASE} = [{base}]"),
    ];
    // An `[rpc]` table in the file replaces the default one, so the other chains, which identity
    // checks need, are copied into it.
    for (ChainId(chain), urls) in Config::default().rpc {
        let urls = urls.0.iter().map(|one| quoted(one.url.expose().as_str()));
        let urls = Vec::from_iter(urls).join(", ");
        lines.extend((chain != BASE).then(|| format!("{chain} = [{urls}]")));
    }
    lines.extend([
        "\n[indexer]".to_owned(),
        format!("backfill = {}", quoted(&written.plan.backfill)),
        format!("retain = {}", quoted(&written.plan.retain)),
        format!("poll = \"{poll_seconds}s\""),
    ]);
    let mark = if written.public_lists { "" } else { "# " };
    let lists = PUBLIC_LISTS.map(quoted).join(", ");
    lines.push(format!(
        "{mark}[directory]   # public lists of endpoints: read daily, and each URL probed unpaid\n\
         {mark}sources = [{lists}]\n"
    ));
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_backfill_is_the_longest_that_the_endpoint_and_the_disk_allow() {
        let chosen = |history, room| {
            let (seconds, limit) = longest_backfill(history, room).ok()?;
            Some(format!(
                "{} {}",
                duration(seconds),
                serde_json::json!(limit)
            ))
        };
        assert_eq!(chosen(FULL_BACKFILL, 90 * DAY).unwrap(), "37d null");
        assert_eq!(chosen(FULL_BACKFILL, 9 * DAY + 5).unwrap(), "9d \"disk\"");
        assert_eq!(chosen(DAY, 9 * DAY).unwrap(), "21h \"endpoint\"");
        assert_eq!(chosen(2000, 9 * DAY).unwrap(), "30m \"endpoint\"");
        assert_eq!((chosen(20, DAY), chosen(DAY, 0)), (None, None));
    }
}
