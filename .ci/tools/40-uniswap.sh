# shellcheck shell=bash
# Uniswap's compiled contracts, which their licences keep out of this repository, and our own two.
(
  cd tests/rig/trade || exit
  rm -rf uniswap && mkdir uniswap
  for package in v2-core@1.0.1 v2-periphery@1.1.0-beta.0 v3-core@1.0.1 v3-periphery@1.4.4; do
    folder="uniswap/${package%@*}" && mkdir "$folder"
    archive=$(npm pack --silent --pack-destination uniswap "@uniswap/$package")
    tar -xzf "uniswap/$archive" -C "$folder" --strip-components 1
  done
  node compile.mjs
  ../node_modules/.bin/oxlint --deny-warnings ./*.mjs
)
