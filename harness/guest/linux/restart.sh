#!/bin/bash
# restart.sh freeze SERVICES FOLDER...: ends the services, and saves the folders, which are in memory, to disk.
#   At the container's next start, its init waits. `stop` does the same, and lets the services end in good order.
# restart.sh thaw LOGS SCRIPT...: brings the folders back, runs the scripts and lets systemd start. SERVICES and
#   LOGS hold one name a line.
# restart.sh save '' FOLDER..., and then restart.sh resume '': the same round a shutdown, with the marks kept.
set -euo pipefail
# shellcheck source=marks.sh
source "${0%/*}/marks.sh"
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"
# shellcheck source=subject.sh
source "${0%/*}/subject.sh"
frozen=/var/lib/harness/frozen saved=/var/lib/harness/memory.tar thawed=/run/harness-thawed states=/var/lib/harness/states
setgid=/var/lib/harness/setgid
mapfile -t names < <(printf %s "$2")

save() {
    tar --create --record-size=1M --xattrs --numeric-owner --absolute-names --file="$saved" --files-from=/dev/null "$@"
    touch "$frozen"
}

# fuse-overlayfs drops a folder's setgid bit when something is first written below it, unless its mode is set anew.
list_setgid() { find /etc /srv /var -xdev -type d -perm -g+s -print0 >"$setgid"; }

boot() {
    local script
    tar --extract --record-size=1M --xattrs --xattrs-include='*' --numeric-owner --absolute-names --file="$saved"
    for script in "$@"; do sh -c "$script"; done
    # Either this script or init may be the first to get here.
    mkfifo "$thawed" 2>/dev/null || test -p "$thawed"
    echo >"$thawed"
    rm "$frozen" "$saved" "$thawed"
    bash "${0%/*}/booted.sh"
}

case $1 in
freeze)
    systemctl stop --no-block "${names[@]}"
    systemctl kill --signal=KILL "${names[@]}" 2>/dev/null || true
    systemctl stop "${names[@]}"
    list_setgid
    save "${@:3}"
    ;;
stop)
    # A boot starts what is enabled, and an install may have started other units than those.
    for unit in $(own_units 'service|socket|timer|path'); do
        if systemctl is-active --quiet "$unit"; then echo "start $unit"; else echo "stop $unit"; fi
    done >"$states"
    ((${#names[@]} == 0)) || systemctl stop "${names[@]}"
    list_setgid
    save "${@:3}"
    ;;
thaw)
    xargs -0r chmod g+s <"$setgid"
    boot "${@:3}"
    if [[ -e $states ]]; then
        for verb in stop start; do sed -n "s/^$verb //p" "$states" | xargs -r systemctl "$verb"; done
        rm "$states"
    fi
    exec bash "${0%/*}/mark.sh" "${names[@]}"
    ;;
save)
    rm -rf "$saved_marks"
    cp -a "$marks" "$saved_marks"
    continued_logs >"$saved_marks/continued"
    save "${@:3}"
    ;;
resume)
    boot
    # The journal is new, and the kernel's boot id is not.
    journalctl --quiet --output=export | sed -n '1s/^__CURSOR=//p' >"$marks/cursor"
    while IFS= read -r log; do renumber_mark "$log"; done <"$saved_marks/continued"
    rm -r "$saved_marks"
    ;;
esac
