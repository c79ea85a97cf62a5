//! Each RPC endpoint's chain and lag, and whether Base's can fill the index between them.

use chrono::DateTime;
use futures_util::future::join_all;

use super::clock::ClockReading;
use super::logs::{self, ProbedEndpoint};
use super::{Diagnostic, Grade};
use crate::chain::rpc::{Call, Endpoint, Fault, RpcError, in_background};
use crate::chain::{self, BASE, Header};
use crate::config::{ChainId, Config};
use crate::net::OperatorClient;
use crate::util::words::duration;

const USUAL_LAG_SECONDS: u64 = 60;

#[derive(Default)]
pub struct EndpointSurvey {
    pub checks: Vec<Diagnostic>,
    pub clock_readings: Vec<ClockReading>,
    /// The Base endpoints that serve logs.
    pub sources: Vec<ProbedEndpoint>,
}

pub async fn survey(config: &Config, client: &OperatorClient) -> EndpointSurvey {
    let mut visits = Vec::new();
    for (&ChainId(chain), urls) in &config.rpc {
        for url in &urls.0 {
            let silence = config.indexer.request_timeout.0;
            let endpoint = Endpoint::new(url, chain, client.clone(), silence);
            visits.push(in_background(visit(endpoint, chain, config)));
        }
    }
    let mut all = EndpointSurvey::default();
    for one in join_all(visits).await {
        all.checks.extend(one.checks);
        all.clock_readings.extend(one.clock_readings);
        all.sources.extend(one.sources);
    }
    all.checks.push(backfill(&all.sources, config));
    all
}

async fn visit(endpoint: Endpoint, chain: u64, config: &Config) -> EndpointSurvey {
    let mut survey = EndpointSurvey::default();
    let (head, clock_reading) = match look(&endpoint).await {
        Ok(seen) => seen,
        Err(error) => {
            // Only Base is needed for the box to work at all.
            let is_grave = chain == BASE || error.fault == Fault::WrongChain;
            let status = if is_grave { Grade::Fail } else { Grade::Warn };
            let fix = format!("correct its URL and key in rpc.{chain}, or remove it");
            survey.checks.push(status.of("endpoint", error).fix(fix));
            return survey;
        }
    };
    survey.checks.push(lag(&endpoint, chain, &head, config));
    survey.clock_readings.push(clock_reading);
    if chain == BASE {
        let source = logs::probe(endpoint.into(), &head, config, &mut survey.checks).await;
        survey.sources.extend(source);
    }
    survey
}

async fn look(endpoint: &Endpoint) -> Result<(Header, ClockReading), RpcError> {
    let latest = Call::latest_header();
    let ask = || async {
        let reply = endpoint.send(&latest).await?;
        Ok((endpoint.read::<Header>(&reply)?, reply))
    };
    let (head, reply) = endpoint.with_retries(true, ask).await?;
    let date = reply
        .headers
        .get("date")
        .and_then(|date| date.to_str().ok());
    let date = date.and_then(|date| DateTime::parse_from_rfc2822(date).ok());
    let now = chain::now().cast_signed();
    let clock_reading = ClockReading {
        server_ahead: date.map(|date| date.timestamp() - now),
        block_ahead: head.timestamp.cast_signed() - now,
    };
    Ok((head, clock_reading))
}

fn lag(endpoint: &Endpoint, chain: u64, head: &Header, config: &Config) -> Diagnostic {
    let age = chain::now().saturating_sub(head.timestamp);
    let (host, block, shown) = (endpoint.host(), head.number, duration(age));
    let detail = format!("{host}: chain {chain}; its head, block {block}, is {shown} old");
    let status = match age {
        _ if chain == BASE && age > config.payers.max_lag.seconds() => Grade::Fail,
        ..=USUAL_LAG_SECONDS => return Grade::Ok.of("endpoint", detail),
        _ => Grade::Warn,
    };
    let fix =
        format!("if the clock is right, let that node catch up or remove it from rpc.{chain}");
    status.of("endpoint", detail).fix(fix)
}

fn backfill(sources: &[ProbedEndpoint], config: &Config) -> Diagnostic {
    let wanted = config.indexer.backfill.seconds();
    let depths = sources.iter().map(|source| source.history_seconds);
    let add_one = format!("add an endpoint that serves them to rpc.{BASE}");
    match depths.clone().flatten().max() {
        deepest if deepest < Some(wanted) && depths.clone().any(|depth| depth.is_none()) => {
            Grade::Unchecked.of("backfill", "an endpoint's history could not be probed")
        }
        None => Grade::Fail
            .of("backfill", "no endpoint serves Base's logs")
            .fix(add_one),
        Some(deepest) if deepest < wanted => {
            let detail = format!(
                "no endpoint serves logs older than about {}",
                duration(deepest)
            );
            let fix = format!("{add_one}, or set indexer.backfill = \"{}m\"", deepest / 60);
            Grade::Fail.of("backfill", detail).fix(fix)
        }
        Some(_) => Grade::Ok.of(
            "backfill",
            format!("the last {} can be read", duration(wanted)),
        ),
    }
}
