//! A file that the user names, or standard input for `-`.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::decision::gate::MAX_REQUEST_BYTES;
use crate::util::{json, text};

/// No error names the file, in case a secret was given in its place.
pub fn read(file: &Path, max_bytes: usize) -> Result<String> {
    if file != "-" {
        return Ok(text::read_file(file, max_bytes as u64)?);
    }
    // `/dev/stdin` cannot be opened if it is a socket, or another user's pipe as under `sudo`.
    let mut bytes = Vec::new();
    let mut input = std::io::stdin().take(max_bytes as u64 + 1);
    ensure!(
        input.read_to_end(&mut bytes)? <= max_bytes,
        "the input is over the limit of {max_bytes} bytes"
    );
    text::decode(&bytes).context("the input is not UTF-8 text")
}

/// A request for the gate, in JSON.
pub fn read_request(file: &Path) -> Result<Value> {
    let text = read(file, MAX_REQUEST_BYTES)?;
    Ok(json::strict(text.as_bytes())?)
}
