#!/bin/bash
# restart.sh freeze SERVICES FOLDER...: ends the services, and saves the folders, which are in memory, to disk.
#   At the container's next start, its init waits.
# restart.sh thaw LOGS SCRIPT...: brings the folders back, runs the scripts and lets systemd start. SERVICES and
#   LOGS hold one name a line.
set -euo pipefail
frozen=/var/lib/harness/frozen saved=/var/lib/harness/memory.tar thawed=/run/harness-thawed
mapfile -t names < <(printf %s "$2")

case $1 in
freeze)
    systemctl stop --no-block "${names[@]}"
    systemctl kill --signal=KILL "${names[@]}" 2>/dev/null || true
    systemctl stop "${names[@]}"
    tar --create --xattrs --numeric-owner --absolute-names --file="$saved" --files-from=/dev/null "${@:3}"
    touch "$frozen"
    ;;
thaw)
    tar --extract --xattrs --xattrs-include='*' --numeric-owner --absolute-names --file="$saved"
    for script in "${@:3}"; do sh -c "$script"; done
    # Either this script or init may be the first to get here.
    mkfifo "$thawed" 2>/dev/null || test -p "$thawed"
    echo >"$thawed"
    rm "$frozen" "$saved" "$thawed"
    bash "${0%/*}/booted.sh"
    exec bash "${0%/*}/mark.sh" "${names[@]}"
    ;;
esac
