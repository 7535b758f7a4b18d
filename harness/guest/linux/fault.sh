#!/bin/bash
# fault.sh ACTION [ARGUMENT...]: the faults that act inside a node. Each fails unless it took effect.
# shellcheck disable=SC2317 # The actions are called by name.
set -euo pipefail
# shellcheck source=marks.sh
source "${0%/*}/marks.sh"
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"
# shellcheck source=subject.sh
source "${0%/*}/subject.sh"

filled=/run/harness/filled

# Freezes the installer inside a phase, so that the fault that follows lands there.
pause() {
    await_phase "$1"
    pkill -STOP -x "$installer_names"
    if ! in_phase "$1"; then
        resume "$1"
        echo "the installer had left the phase '$1' before it could be stopped" >&2
        exit 1
    fi
}

# Call before the upgrade is sent, with each phase that has a fault.
arm() {
    local phase
    for phase in "$@"; do shut_gate "$phase"; done
}

# resume PHASE
resume() {
    open_gate "$1"
    pkill -CONT -x "$installer_names" || true
}

family() {
    local child
    kill -STOP "$1" 2>/dev/null || return 0
    echo "$1"
    for child in $(pgrep -P "$1"); do family "$child"; done
}

kill_installer() {
    local pid pids
    mapfile -t pids < <(for pid in $(pgrep -x "$installer_names"); do family "$pid"; done | sort -un)
    if ((${#pids[@]} == 0)); then
        echo 'no package manager is running; time the fault with "at: unpack" or "at: configure"' >&2
        exit 1
    fi
    ps -o pid=,args= -p "${pids[*]}"
    kill -KILL "${pids[@]}" || true
}

hold_lock() {
    systemd-run --quiet --collect --unit=harness-lock --property=Type=forking bash "$0" lock_holder
}

lock_holder() { take_lock; }

release_lock() { systemctl stop harness-lock; }

# fill FOLDER FREE: moves the folder to a filesystem in memory that has FREE left.
fill() {
    local free size staging
    free=$(numfmt --from=iec "$2")
    mkdir -p "$1"
    if [[ $(findmnt --noheadings --output FSTYPE --mountpoint "$1") != tmpfs ]]; then
        staging=$(mktemp -d /run/harness/disk.XXXXXX)
        mount -t tmpfs tmpfs "$staging"
        cp -a "$1/." "$staging"
        mount --bind "$staging" "$1"
        umount "$staging"
    fi
    size=$(($(df --block-size=1 --output=used "$1" | tail -n 1) + free))
    # A size of zero would mean no limit.
    mount -o "remount,size=$((size > 0 ? size : 1))" "$1"
    echo "$1" >>"$filled"
    df -h "$1"
}

# fill_packages FREE: fills the folder of the agent's largest file, where an upgrade needs the most room.
fill_packages() {
    local largest
    largest=$(own_files '^/(usr|opt|s?bin|lib[^/]*)/' | grep -v ^/usr/share/doc/ | xargs -rd '\n' stat -c '%s %n' | sort -n | tail -n 1)
    [[ -n $largest ]] || { echo 'its packages have no file under /usr or /opt' >&2 && exit 1; }
    fill "$(dirname "$(realpath "${largest#* }")")" "$1"
}

unfill() {
    local folder
    while read -r folder; do mount -o remount,size=50% "$folder"; done <"$filled"
    rm "$filled"
}

stop_service() { systemctl stop "$@"; }

start_service() { systemctl start "$1"; }

"$@"
