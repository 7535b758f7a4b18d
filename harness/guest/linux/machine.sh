#!/bin/bash
# machine.sh ACTION [ARGUMENT...]: what a node with a kernel of its own needs.
# shellcheck disable=SC2317 # The actions are called by name.
set -euo pipefail
# shellcheck source=marks.sh
source "${0%/*}/marks.sh"

# set_up LINE...: adds the lines to /etc/hosts, and stops what would run the package manager during a test.
set_up() {
    local unit
    printf '%s\n' "$@" >>/etc/hosts
    for unit in apt-daily.timer apt-daily-upgrade.timer unattended-upgrades.service dnf-makecache.timer; do
        [[ $(systemctl is-active "$unit") != active ]] || systemctl mask --now --quiet "$unit"
    done
}

# So that a power cut loses only what was written after this.
persist() {
    rm -rf "$saved_marks"
    [[ ! -e $marks ]] || cp -a "$marks" "$saved_marks"
    sync
}

# Prints why a reboot is due, or nothing.
why_reboot() {
    if [[ -e /run/reboot-required ]]; then
        echo '/run/reboot-required exists'
    elif command -v dnf >/dev/null; then
        local said
        said=$(LC_ALL=C dnf --disablerepo='*' needs-restarting --reboothint 2>&1) && return
        # A dnf without the plugin exits with 1 too, and so its words decide.
        grep '^Reboot is required' <<<"$said" && return
        echo "dnf needs-restarting gave no answer; is dnf-plugins-core installed? $said" >&2
        return 1
    fi
}

# A moment later, so that this command can still report back.
reboot() { systemd-run --quiet --on-active=1 --timer-property=AccuracySec=100ms systemctl reboot; }

"$@"
