#!/usr/bin/env bash
# Syncs USDC transfers with Envio into a fresh PostgreSQL, and writes the seconds that
# `envio start` took. Envio listens on every interface, so benches/run hides the network.
set -euo pipefail
url=$1 first=$2 last=$3 transfers=$4 width=$5

cat > config.yaml <<EOF
name: usdc
chains:
  - id: 8453
    start_block: $first
    end_block: $last
    rpc:
      - url: $url
        for: sync
        initial_block_interval: $width
    contracts:
      - name: Usdc
        address: "0x833589fcd6edb6e08f4c7c32d4f71b54bda02913"
        handler: handlers.js
        events:
          - event: Transfer(address indexed from, address indexed to, uint256 value)
EOF
echo 'type Transfer { id: ID! sender: String! recipient: String! units: BigInt! block: Int! }' > schema.graphql
echo '{"name": "usdc", "type": "module", "dependencies": {"envio": "3.14.0"}}' > package.json
cat > handlers.js <<'EOF'
import { indexer } from "envio";

indexer.onEvent({ contract: "Usdc", event: "Transfer" }, async ({ event, context }) => {
  const { from, to, value } = event.params;
  const block = event.block.number;
  context.Transfer.set({ id: `${block}-${event.logIndex}`, sender: from, recipient: to, units: value, block });
});
EOF
ln -s "$COLDREAD_PEERS/envio/node_modules" node_modules

# PostgreSQL refuses to run as root.
as_postgres() { runuser -u postgres -- "$@"; }
chmod 755 .
install -d -o postgres pg
as_postgres initdb -A trust pg >/dev/null
as_postgres pg_ctl -D pg -o '-p 5433 -k /tmp' -l pg/log -w start >/dev/null
trap 'as_postgres pg_ctl -D pg -m immediate stop >/dev/null' EXIT

export ENVIO_HASURA=false ENVIO_TUI=false ENVIO_APP=http://127.0.0.1:1
export ENVIO_PG_HOST=127.0.0.1 ENVIO_PG_PORT=5433 ENVIO_PG_USER=postgres ENVIO_PG_DATABASE=postgres
node_modules/.bin/envio codegen >&2
started=$(date +%s%3N)
node_modules/.bin/envio start > envio.log 2>&1 || { tail envio.log >&2; exit 1; }
echo "$(($(date +%s%3N) - started))e-3" > seconds
stored=$(psql -h 127.0.0.1 -p 5433 -U postgres -Atc 'SELECT count(*) FROM "Transfer"')
[ "$stored" = "$transfers" ] || { echo "Envio stored $stored of $transfers transfers" >&2; exit 1; }
