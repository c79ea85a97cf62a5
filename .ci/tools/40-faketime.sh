# shellcheck shell=bash
# Runs the binary on an earlier day, for the test of a source that is down for days.
if ! command -v faketime >/dev/null; then
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends faketime
fi
