#!/bin/bash
# mark.sh LOG...: from now on, probes see only what is new in these logs, the journal and the
# package manager's history.
set -euo pipefail
# shellcheck source=marks.sh
source "${0%/*}/marks.sh"
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"

rm -rf "$marks"
mkdir -p "$marks"
for log in "$@" "${manager_logs[@]}"; do mark_log "$log"; done
journalctl --sync
journalctl --quiet --lines=1 --show-cursor | sed -n 's/^-- cursor: //p' >"$marks/cursor"
test -s "$marks/cursor"
