#!/bin/bash
# start.sh LABEL: loads and starts a daemon. Its file may have any name.
set -euo pipefail

launchctl enable "system/$1"
if ! launchctl print "system/$1" >/dev/null 2>&1; then
    for file in /Library/LaunchDaemons/*.plist; do
        [[ $(plutil -extract Label raw -o - "$file") != "$1" ]] || launchctl bootstrap system "$file"
    done
fi
launchctl kickstart "system/$1"
