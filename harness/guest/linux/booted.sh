#!/bin/bash
# Ends when systemd has finished starting, and prints the system's name and release.
# shellcheck source=marks.sh
source "${0%/*}/marks.sh"
# shellcheck source=processes.sh
source "${0%/*}/processes.sh"

[[ -d /run/systemd/system || -e /usr/local/sbin/harness-init ]] || { echo 'it does not run systemd' >&2 && exit 1; }
# systemd 240 and later can be told to wait, once they listen. The loop below decides either way.
while [[ ! -S /run/systemd/private ]]; do pause 20; done
systemctl is-system-running --wait &>/dev/null
while :; do
    state=$(systemctl is-system-running 2>/dev/null)
    case $state in
    # The second is usual in a container.
    running | degraded) break ;;
    maintenance | stopping)
        echo "systemd is in the state '$state'" >&2
        exit 1
        ;;
    esac
    sleep "${PACE:-1}e-1"
done
mkdir -p "${marks%/*}"
[[ -e $marks || ! -e $saved_marks ]] || cp -a "$saved_marks" "$marks"
# shellcheck disable=SC1091 # It is the node's.
source /etc/os-release
echo "$ID ${VERSION_ID:-}"
