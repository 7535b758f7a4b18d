#!/bin/bash
# Undoes what the harness itself writes on a borrowed machine. It must also run on the bash 3.2 of macOS.
#   borrowed.sh save: reads the paths that are about to be written, each ended by a NUL, and saves what is there now.
#   borrowed.sh restore SERVICE: brings those files back, and removes the harness's own folder and repository.
set -euo pipefail
written=/var/lib/harness/borrowed/written saved=/var/lib/harness/borrowed/saved

make_parent() { [[ -d ${1%/*} ]] || (umask 077 && mkdir -p "${1%/*}"); }

case $1 in
save)
    while IFS= read -rd '' path; do
        [[ ! -e $written$path ]] || continue
        if [[ -e $path || -L $path ]]; then make_parent "$saved$path" && cp -pP "$path" "$saved$path"; fi
        make_parent "$written$path"
        : >"$written$path"
    done
    ;;
restore)
    # Without its settings, the agent would look for a controller under its default name.
    if command -v systemctl >/dev/null; then
        systemctl disable --now "$2" 2>/dev/null || true
    else
        launchctl bootout "system/$2" 2>/dev/null || true
    fi
    [[ ! -e $written ]] || find "$written" -type f -print0 | while IFS= read -rd '' marker; do
        path=${marker#"$written"}
        rm -f "$path"
        if [[ -e $saved$path || -L $saved$path ]]; then cp -pP "$saved$path" "$path"; fi
    done
    rm -rf /etc/apt/sources.list.d/harness.list /var/lib/apt/lists/*harness* /etc/yum.repos.d/harness.repo \
        /var/cache/dnf/harness* /run/harness /var/lib/harness
    ;;
esac
