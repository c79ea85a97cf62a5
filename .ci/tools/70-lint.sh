# shellcheck shell=bash
# Lints the shell scripts, and the fuzz targets, which are a crate of their own.
[ -x "$COLDREAD_CACHE/shellcheck/bin/shellcheck" ] ||
  micromamba create -y -q -p "$COLDREAD_CACHE/shellcheck" -c conda-forge shellcheck=0.11.0
git ls-files -z '*.sh' '*/run' | xargs -0 "$COLDREAD_CACHE/shellcheck/bin/shellcheck"

cp Cargo.lock fuzz/
cargo fmt --check --manifest-path fuzz/Cargo.toml
cargo clippy --manifest-path fuzz/Cargo.toml -- -D warnings
