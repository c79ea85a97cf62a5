# shellcheck shell=bash
python3 -m venv "$COLDREAD_CACHE/schemathesis"
"$COLDREAD_CACHE/schemathesis/bin/pip" install --quiet schemathesis==4.32.5
export SCHEMATHESIS="$COLDREAD_CACHE/schemathesis/bin/schemathesis"
