//! Today's binary on copies of what each release stored and said. See `tests/released/README.md`.

mod answers;
mod chain;
mod compare;
mod directory;
mod interface;
mod releases;
mod reports;
mod schemes;
mod upgrade;

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use alloy::hex;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::harness::Install;
use releases::{Release, V0_1_0, V0_2_0, for_each_release};

const NO_ENDPOINT: &str = "http://127.0.0.1:1";
/// With these nothing expires or goes stale, whatever today's date, and no listed host is contacted.
const TIMELESS: &str = "indexer.backfill = '16d'\nindexer.retain = 'forever'\n\
    reports.retain = 'forever'\npayers.max_lag = '36500d'\ndirectory.probes_per_minute = 0\n";

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Every file under `folder`, relative to it and sorted.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let (mut unseen, mut files) = (vec![folder.to_owned()], Vec::new());
    while let Some(path) = unseen.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => unseen.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => files.push(path.strip_prefix(folder).unwrap().to_owned()),
        }
    }
    files.sort();
    files
}

fn write(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// Follows from its name, and so guards nothing.
fn secret(name: &str) -> String {
    hex::encode(Sha256::digest(format!("coldread test: {name}")))
}

/// Adds the files of `keys/` that are not committed, byte for byte as the release had them.
fn add_secrets(folder: &Path) {
    let pkcs8 = format!("302e020100300506032b657004220420{}", secret("signing key"));
    let pem = STANDARD.encode(hex::decode(pkcs8).unwrap());
    let label = "PRIVATE KEY-----\n";
    let key = format!("-----BEGIN {label}{pem}\n-----END {label}");
    write(&folder.join("keys/signing.key"), key);
    for name in ["preflight.secret", "ownership.secret"] {
        write(&folder.join("keys").join(name), secret(name) + "\n");
    }
}

impl Release {
    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        let releases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released");
        releases.join(self.version).join(name)
    }

    /// A file of the release, or the content of `NAME.gz`.
    fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        let path = self.path(name);
        let Ok(packed) = fs::File::open(path.with_added_extension("gz")) else {
            return fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        };
        let mut bytes = Vec::new();
        let mut unpacked = flate2::read::GzDecoder::new(packed);
        unpacked.read_to_end(&mut bytes).unwrap();
        bytes
    }

    fn read_json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    fn read_list(&self, name: &str) -> Vec<Value> {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    fn unpack(&self, folder: &str, target: &Path) {
        for mut file in files_under(&self.path(folder)) {
            if file.extension().is_some_and(|ending| ending == "gz") {
                file.set_extension("");
            }
            write(
                &target.join(&file),
                self.read(Path::new(folder).join(&file)),
            );
        }
    }

    /// Gives `install` a copy of one of the release's data folders.
    fn add_data(&self, install: &Install, folder: &str) {
        let data_dir = install.path().join("data");
        self.unpack(folder, &data_dir);
        add_secrets(&data_dir);
    }

    /// An installation that can download nothing, so all that it knows is the release's.
    fn offline(&self, folder: &str, settings: &str) -> Install {
        let install = Install::new(&[NO_ENDPOINT.into()], &format!("{TIMELESS}{settings}"));
        self.add_data(&install, folder);
        install
    }
}

#[test]
fn the_released_files_never_change() {
    for_each_release(|release| {
        let mut listing = String::new();
        for file in files_under(&release.path("")) {
            let digest = Sha256::digest(fs::read(release.path(&file)).unwrap());
            listing += &format!("{}  {}\n", hex::encode(digest), file.display());
        }
        assert_eq!(
            hex::encode(Sha256::digest(listing)),
            release.digest,
            "these files stand for users' data: mend the code, and restore them from git"
        );
    });
}
