# shellcheck shell=bash
# Builds the two hook packages, installs them beside the official clients, and checks their source.
export HOOKS="$COLDREAD_CACHE/hooks"
mkdir -p "$HOOKS/js" "$HOOKS/dist"
rm -f "$HOOKS"/dist/*

archive=$(npm pack --silent --pack-destination "$HOOKS/dist" ./clients/js)
echo '{"private": true, "type": "module"}' >"$HOOKS/js/package.json"
# @x402/axios and the older @x402/fetch each bring a copy of @x402/core of their own.
npm install --prefix "$HOOKS/js" --ignore-scripts --no-audit --no-fund --no-package-lock --save-exact \
  @x402/core@2.29.0 @x402/evm@2.29.0 @x402/fetch@2.29.0 viem@2.58.13 \
  x402-fetch-with-own-core@npm:@x402/fetch@2.27.0 @x402/axios@2.11.0 axios@1.23.0 \
  @modelcontextprotocol/sdk@1.32.3 mppx@0.17.4 @types/node@20.19.0
rm -rf "$HOOKS/js/node_modules/coldread-x402" "$HOOKS/js/src"
npm install --prefix "$HOOKS/js" --ignore-scripts --no-audit --no-fund --no-package-lock --no-save "$HOOKS/dist/$archive"
# Node and tsc look for packages beside the file, so these are used from there.
cp -r clients/js/src tests/rig/hooks/{buyer.mjs,usage.ts} "$HOOKS/js/"
cp tests/rig/hooks/usage.ts "$HOOKS/js/usage.cts"
tests/rig/node_modules/.bin/tsc --noEmit --strict --allowJs --checkJs --skipLibCheck --target es2022 --module nodenext \
  --typeRoots "$HOOKS/js/node_modules/@types" --types node "$HOOKS"/js/src/index.{js,cjs} "$HOOKS"/js/usage.{ts,cts}

python3 -m venv "$HOOKS/py"
# The MCP clients of x402 2.25 read field names that version 2 of the MCP SDK no longer has.
"$HOOKS/py/bin/pip" install --quiet 'x402[evm,httpx,requests]==2.25.0' mcp==1.30.0 build==1.6.1 mypy==2.5.0 ruff==0.17.8
"$HOOKS/py/bin/python" -m build --outdir "$HOOKS/dist" clients/python >/dev/null
"$HOOKS/py/bin/pip" install --quiet --force-reinstall --no-deps "$HOOKS"/dist/*.whl
"$HOOKS/py/bin/ruff" check --no-cache clients/python tests/rig/hooks
"$HOOKS/py/bin/ruff" format --no-cache --check clients/python tests/rig/hooks
"$HOOKS/py/bin/mypy" --strict --cache-dir "$HOOKS/mypy" clients/python/coldread_x402
