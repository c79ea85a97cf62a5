# shellcheck shell=bash
# Prometheus, systemd-analyze, and coldread itself as installed from the packaged crate.
[ -x "$COLDREAD_CACHE/prometheus/bin/prometheus" ] ||
  micromamba create -y -q -p "$COLDREAD_CACHE/prometheus" -c conda-forge prometheus=2.34.0
export PROMETHEUS="$COLDREAD_CACHE/prometheus/bin/prometheus"

if ! command -v systemd-analyze >/dev/null; then
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends systemd
fi

packaged="$COLDREAD_CACHE/packaged"
rm -rf "$packaged" "$CARGO_TARGET_DIR/package" && mkdir -p "$packaged/source"
cargo package --locked --no-verify --allow-dirty
# With -m the files are new to cargo, so it cannot reuse an earlier build of them.
tar -xmzf "$CARGO_TARGET_DIR"/package/coldread-*.crate -C "$packaged/source" --strip-components=1
# --debug shares the dependencies that the tests have built.
cargo install --debug --locked --path "$packaged/source" --root "$packaged"
export INSTALLED_COLDREAD="$packaged/bin/coldread"
