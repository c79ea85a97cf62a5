# shellcheck shell=bash
# The MCP conformance suite needs Node 22 or later.
if ! node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)'; then
  [ -x "$COLDREAD_CACHE/node22/bin/node" ] ||
    micromamba create -y -q -p "$COLDREAD_CACHE/node22" -c conda-forge nodejs=22.22.3
  export PATH="$COLDREAD_CACHE/node22/bin:$PATH"
fi
