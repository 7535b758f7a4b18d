#!/bin/bash
# service-events.sh UNIT: prints the time, and then what systemd has said of the unit since the mark, with its times.
set -euo pipefail
# shellcheck source=marks.sh
source "${0%/*}/marks.sh"

date +%s.%N
journalctl --quiet --no-pager --no-hostname --output=short-unix --after-cursor="$(<"$marks/cursor")" _PID=1 "UNIT=$1"
