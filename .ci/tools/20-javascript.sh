# shellcheck shell=bash
# Lints all JavaScript, and type-checks what ships.
tests/rig/node_modules/.bin/oxlint --deny-warnings examples tests/rig/*.mjs
tests/rig/node_modules/.bin/tsc --noEmit --strict --allowJs --checkJs --target es2022 examples/*.mjs
