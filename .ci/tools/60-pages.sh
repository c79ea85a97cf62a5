# shellcheck shell=bash
# A browser for the pages, and DuckDB for the export.
if ! command -v chromium >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-liberation
fi
CHROMIUM="$(command -v chromium)"
export CHROMIUM
(cd tests/rig/pages && npm ci --ignore-scripts --no-audit --no-fund)
tests/rig/node_modules/.bin/oxlint --deny-warnings tests/rig/pages/*.mjs

python3 -m venv "$COLDREAD_CACHE/duckdb"
"$COLDREAD_CACHE/duckdb/bin/pip" install --quiet duckdb==2.0.1 ruff==0.17.8
"$COLDREAD_CACHE/duckdb/bin/ruff" check --no-cache tests benches
export SQL_PYTHON="$COLDREAD_CACHE/duckdb/bin/python"
