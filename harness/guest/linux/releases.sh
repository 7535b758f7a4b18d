#!/bin/bash
# releases.sh ACTION [NODE]: runs on the node that serves an agent's releases. releases.pl describes the gates.
set -euo pipefail
gates=/run/harness/gates

if [[ $1 == start ]]; then
    mkdir -p "$gates" /var/lib/harness/releases
    systemd-run --quiet --unit=releases perl "${0%/*}/releases.pl" /var/lib/harness/releases "$gates"
    until (exec 3<>/dev/tcp/127.0.0.1/80) 2>/dev/null; do systemctl is-active --quiet releases && sleep 0.05 || exit; done
    exit
fi

# A node whose link is cut has no address any more, so that is looked up only once.
[[ $1 != arm ]] || getent ahostsv4 "$2" | awk 'NR == 1 { print $1 }' >"$gates/$2.address"
gate=$gates/$(<"$gates/$2.address")
case $1 in
arm) touch "$gate.armed" ;;
pause) until [[ -e $gate.held ]]; do sleep 0.05; done ;;
cut) touch "$gate.cut" ;;
resume) rm -f "$gate.armed" "$gate.held" ;;
esac
