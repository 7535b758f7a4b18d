#!/bin/bash
# service-events.sh UNIT: prints the time, and then what systemd has said of the unit since the mark, with its times.
set -euo pipefail
# shellcheck source=marks.sh
source "${0%/*}/marks.sh"

date +%s.%N
journal_since_mark --no-hostname --output=short-unix _PID=1 "UNIT=$1"
