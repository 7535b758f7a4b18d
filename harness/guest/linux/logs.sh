#!/bin/bash
# logs.sh BYTES FILE...: prints the end of the journal and of each file that exists, each behind "$FRAME NAME".
printf '%s journal\n' "$FRAME"
journalctl --no-pager --output=short-precise | tail -c "$1"
for file in "${@:2}"; do
    [[ -f $file ]] || continue
    printf '%s %s\n' "$FRAME" "$file"
    tail -c "$1" -- "$file"
done
