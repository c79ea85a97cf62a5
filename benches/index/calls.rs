//! Calls and bytes, counted at the node. They do not depend on the machine or the build.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use coldread::sim::{Busy, Canned, Chain, Faults, Node, Traffic};

use crate::harness::{Install, Server};
use crate::rig::{block_now, meanwhile, measure};

/// As many as Base makes in the default poll.
const BLOCKS_A_POLL: u64 = 10;
const POLL: Duration = Duration::from_millis(200);
const POLLS: u64 = 180;

pub fn range_cap(blocks: u64) -> Option<(u64, Canned)> {
    let message = format!("the block range is limited to {blocks}");
    Some((blocks, Canned::error(200, -32602, &message)))
}

type Program = fn(&Install, &[&str]) -> Command;

pub struct Rig {
    program: Program,
    chain: Arc<Busy>,
    node: Node,
    install: Install,
}

impl Rig {
    pub fn of(program: Program, end: u64, scope: &str, minutes: u64) -> Self {
        Self::with_faults(program, end, scope, minutes, |_| {})
    }

    /// The watchlist has the small seller that was paid last.
    fn with_faults(
        program: Program,
        end: u64,
        scope: &str,
        minutes: u64,
        faults: impl FnOnce(&mut Faults),
    ) -> Self {
        let chain = Arc::new(Busy::ending_at(end));
        let mut seller = None;
        chain.each_transfer(end - 1300, end, &mut |logged, _| {
            let transfer = logged.transfer;
            if transfer.authorized && transfer.units == 10_000 {
                seller = Some(transfer.to);
            }
        });
        let node = Node::start(chain.clone()).unwrap();
        node.set(faults);
        let (seller, poll, window) = (seller.unwrap(), POLL.as_millis(), minutes / 2);
        let settings = format!(
            "indexer.backfill = '{minutes}m'\npayers.window = '{window}m'\n\
             indexer.poll = '{poll}ms'\nindexer.scope = '{scope}'\nindexer.watch = ['{seller}']"
        );
        let install = Install::on(&node, &settings);
        measure(program(&install, &["sync"]).env("COLDREAD_LOG", "warn"));
        Self {
            program,
            chain,
            node,
            install,
        }
    }

    /// Calls and bytes for each poll's worth of blocks, with the chain at ten times Base's pace.
    pub fn follow(&self) -> (f64, f64) {
        let server = Server::start((self.program)(&self.install, &["serve"]));
        let (began, first) = (std::time::Instant::now(), self.chain.head());
        let mine = || {
            let polls = began.elapsed().div_duration_f64(POLL);
            self.chain
                .set_head(first + (polls * BLOCKS_A_POLL as f64) as u64);
        };
        let [before, after] = meanwhile(mine, || {
            [10, POLLS].map(|polls| {
                std::thread::sleep(POLL * polls as u32);
                self.node.traffic()
            })
        });
        let status = server.get("/v1/status").json;
        let behind = self.chain.head() - status["indexed_block"].as_u64().unwrap();
        println!("  {behind} blocks behind; audit: {}", status["audit"]);
        let each =
            |count: fn(&Traffic) -> u64| (count(&after) - count(&before)) as f64 / POLLS as f64;
        (
            each(|traffic| traffic.calls),
            each(|traffic| traffic.bytes_sent),
        )
    }
}

/// Without the polls of the head, of which a slower build makes more while it backfills.
fn backfill_calls(traffic: &Traffic) -> u64 {
    traffic.calls - traffic.polls
}

pub fn run() {
    // A head in the past leaves the chain room to run faster than the clock.
    let end = block_now() - 2500;
    for scope in ["all", "watchlist"] {
        println!("scope {scope}");
        let (calls, bytes) = Rig::of(Install::command, end, scope, 20).follow();
        println!("  following: {calls:.2} calls and {bytes:.0} bytes a poll");

        let capped = Rig::with_faults(Install::command, end, scope, 120, |faults| {
            faults.range_cap = range_cap(100)
        });
        let (traffic, hundreds) = (capped.node.traffic(), 120.0 * 3.0);
        let (calls, bytes) = (
            backfill_calls(&traffic) as f64 / hundreds,
            traffic.bytes_sent as f64 / hundreds,
        );
        println!(
            "  2 h under a cap of 100 blocks: {calls:.2} calls and {bytes:.0} bytes for each 100"
        );

        for minutes in [20, 120, 480] {
            let traffic = Rig::of(Install::command, end, scope, minutes)
                .node
                .traffic();
            let (calls, bytes_sent) = (backfill_calls(&traffic), traffic.bytes_sent);
            println!("  {minutes} minutes with no cap: {calls} calls and {bytes_sent} bytes");
        }
    }
}
