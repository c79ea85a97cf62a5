# shellcheck shell=bash
python3 -m venv "$COLDREAD_CACHE/ots"
"$COLDREAD_CACHE/ots/bin/pip" install --quiet opentimestamps-client==0.7.2 opentimestamps==0.4.5
export OTS="$COLDREAD_CACHE/ots/bin/ots"
