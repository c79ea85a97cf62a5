//! Simulated calendars over one simulated Bitcoin, and a reader of the anchors folder.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use alloy::hex;
use coldread::sim::{Bitcoin, Calendar, Conduct};
use opentimestamps::DetachedTimestampFile;
use opentimestamps::attestation::Attestation;
use opentimestamps::timestamp::StepData;
use sha2::{Digest, Sha256};

use super::{Install, agent, now};

pub struct Notary {
    pub bitcoin: Arc<Bitcoin>,
    pub calendars: [Calendar; 3],
}

impl Notary {
    pub fn start() -> Self {
        let bitcoin = Bitcoin::start().unwrap();
        Self {
            calendars: [(); 3].map(|()| Calendar::start(&bitcoin).unwrap()),
            bitcoin,
        }
    }

    pub fn settings(&self, more: &str) -> String {
        Calendar::settings(&self.calendars) + more
    }

    /// An installation with no chain.
    pub fn install(&self, more: &str) -> Install {
        Install::new(&["http://127.0.0.1:1".into()], &self.settings(more))
    }

    pub fn set(&self, conduct: Conduct) {
        for calendar in &self.calendars {
            calendar.set(conduct.clone());
        }
    }

    pub fn mine(&self) {
        for calendar in &self.calendars {
            calendar.mine(now());
        }
    }

    pub fn stamps(&self) -> [u64; 3] {
        self.calendars.each_ref().map(|one| one.requests().stamps)
    }

    /// Whether a proof of `digest` names a block, and each block that it names holds its root.
    pub fn confirms(&self, proof: &[u8], digest: &[u8]) -> bool {
        let get = |path: String| {
            let reply = agent().get(self.bitcoin.url() + &path).call();
            reply.unwrap().body_mut().read_to_string().unwrap()
        };
        let proof = DetachedTimestampFile::from_reader(proof).unwrap().timestamp;
        assert_eq!(proof.start_digest, digest);
        let (mut unseen, mut blocks) = (vec![proof.first_step], 0);
        while let Some(step) = unseen.pop() {
            if let StepData::Attestation(Attestation::Bitcoin { height }) = step.data {
                let hash = get(format!("/block-height/{height}"));
                let header = hex::decode(get(format!("/block/{hash}/header"))).unwrap();
                assert_eq!(header[36..68], step.output);
                blocks += 1;
            }
            unseen.extend(step.next);
        }
        blocks > 0
    }

    /// Each digest is in exactly one run file, each union is whole, and every list is confirmed.
    #[track_caller]
    pub fn assert_anchored(&self, install: &Install, digests: &[String]) {
        let files = files(install);
        let (mut in_runs, mut in_unions) = (Vec::new(), Vec::new());
        for (path, bytes) in &files {
            if path.extension().is_some_and(|ending| ending == "ots") {
                continue;
            }
            let proof = &files[&path.with_extension("txt.ots")];
            assert!(self.confirms(proof, &Sha256::digest(bytes)), "{path:?}");
            let text = std::str::from_utf8(bytes).unwrap();
            assert!(text.ends_with('\n') && text.lines().is_sorted());
            match path.ends_with("digests.txt") {
                true => in_unions.extend(text.lines()),
                false => in_runs.extend(text.lines()),
            }
        }
        let mut expected = digests.to_vec();
        expected.sort();
        for mut found in [in_runs, in_unions] {
            found.sort();
            assert_eq!(found, expected);
        }
    }
}

/// Every file under `data/anchors`.
pub fn files(install: &Install) -> BTreeMap<PathBuf, Vec<u8>> {
    let days = std::fs::read_dir(install.path().join("data/anchors"));
    let entries = days.into_iter().flatten();
    let entries = entries.flat_map(|day| std::fs::read_dir(day.unwrap().path()).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    paths
        .map(|path| (path.clone(), std::fs::read(path).unwrap()))
        .collect()
}

/// Adds digests whose reports have expired, which is far quicker than making reports.
pub fn add_digests(install: &Install, date: &str, count: usize) -> Vec<String> {
    let path = install.path().join("data/reports.sqlite");
    if !path.exists() {
        install.json(&["keys", "rotate"]);
        drop(install.serve());
    }
    let mut db = rusqlite::Connection::open(path).unwrap();
    let db = db.transaction().unwrap();
    let sql = "INSERT INTO digests (digest, date) VALUES (randomblob(32), ?) RETURNING lower(hex(digest))";
    let mut insert = db.prepare(sql).unwrap();
    let add = |_| insert.query_row([date], |row| row.get(0)).unwrap();
    let digests = (0..count).map(add).collect();
    drop(insert);
    db.commit().unwrap();
    digests
}

/// Kills a run as its `step`-th line of log appears. False if it has fewer steps.
pub fn kill_run_at(install: &Install, step: usize) -> bool {
    let mut command = install.command(&["anchor"]);
    command.env("COLDREAD_LOG", "debug").stdout(Stdio::null());
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    let was_reached = log.nth(step).is_some();
    child.kill().unwrap();
    child.wait().unwrap();

    let files = files(install);
    for (path, proof) in &files {
        if path.extension().is_some_and(|ending| ending == "ots") {
            let proof = DetachedTimestampFile::from_reader(&proof[..]).unwrap();
            let list = Sha256::digest(&files[&path.with_extension("")]);
            assert_eq!(proof.timestamp.start_digest, list.as_slice());
        }
    }
    was_reached
}
