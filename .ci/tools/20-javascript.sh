# shellcheck shell=bash
# Lints all JavaScript, and type-checks what ships.
# shellcheck disable=SC2046
tests/rig/node_modules/.bin/oxlint --deny-warnings $(git ls-files '*.mjs' '*.cjs' '*.js')
tests/rig/node_modules/.bin/tsc --noEmit --strict --allowJs --checkJs --target es2022 examples/*.mjs
tests/rig/node_modules/.bin/tsc --noEmit --strict --allowJs --checkJs --target es2022 --lib es2022 \
  tests/rig/node_modules/@cloudflare/workers-types/index.d.ts deploy/edge-worker/*.mjs
