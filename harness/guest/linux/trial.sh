#!/bin/bash
# trial.sh ACTION: the scripts of the built-in trials. Each prints what it did.
# shellcheck disable=SC2317 # The actions are called by name.
set -Eeuo pipefail
export LC_ALL=C
# shellcheck source=marks.sh
source "${0%/*}/marks.sh"
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"
# shellcheck source=subject.sh
source "${0%/*}/subject.sh"

# A fault of this script must not pass for a circumstance that the agent cannot live in. This code makes it an error.
trap 'echo "trial.sh failed at its line $LINENO" >&2; exit 126' ERR

does_not_apply() {
    echo "$1"
    exit 77
}

need_service() { ((${#services[@]})) || does_not_apply 'its packages have no service'; }

comes_back() {
    bash "${0%/*}/service.sh" restart &>/dev/null && sleep 2 && systemctl is-active --quiet "${services[0]}" &&
        [[ $(systemctl show --value --property=NRestarts "${services[0]}") == 0 ]]
}

config_files() { ((${#config[@]} == 0)) || find -H "${config[@]}" -type f 2>/dev/null | sort -u || true; }

# Adds a line that changes no setting: a comment where the file shows how one is written, or else an empty line.
edit_config() {
    local file mark edited=()
    while IFS= read -r file; do
        if [[ $file =~ \.(dpkg-|ucf-|rpm)[a-z]+$|key$ ]] || ! grep -qI '' "$file" ||
            grep -qiE -- '-----BEGIN|do not (edit|modify)|auto.?generated|^(ssh|ecdsa)-' "$file"; then continue; fi
        mark=$(grep -m 1 -oE '^(#|;|//) ' "$file" || true)
        printf '\n%s\n' "${mark:+${mark}edited by the administrator}" >>"$file"
        edited+=("$file")
    done < <(config_files)
    ((${#edited[@]})) || does_not_apply 'it has no configuration file to edit'
    echo "edited ${edited[*]}"
}

# Tries all the configuration that its packages brought, and then only what lies outside the service's own folder.
# An init script stays, since without it Debian's helpers leave the service alone by design.
delete_config() {
    local pattern files aside=/var/lib/harness/deleted.tar
    for pattern in '^/etc/' '^/etc/(default|sysconfig|logrotate\.d|cron\.[a-z]+|bash_completion\.d|ufw)/'; do
        mapfile -t files < <(config_of "${packages[@]}" | grep -Fxf <(own_files "$pattern") | grep -v /init.d/ | sort -u || true)
        # The check of the configuration needs one file to look at.
        if ((${#config[@]})) && ! config_files | grep -vFxf <(printf '%s\n' "${files[@]}") >/dev/null; then
            mapfile -t files < <(printf '%s\n' "${files[@]}" | grep -vFx "$(config_files | tail -n 1)" || true)
        fi
        [[ -n ${files[0]:-} ]] || continue
        tar --create --absolute-names --remove-files --file="$aside" "${files[@]}"
        if ((${#services[@]} == 0)) || comes_back; then
            echo "deleted ${files[*]}"
            return
        fi
        tar --extract --absolute-names --file="$aside"
    done
    does_not_apply 'its packages have no configuration file that the service can do without'
}

# add_drop_in NAME LINE...: for each of the services.
add_drop_in() {
    local service
    for service in "${services[@]}"; do
        mkdir -p "/etc/systemd/system/$service.d"
        printf '%s\n' '[Service]' "${@:2}" >"/etc/systemd/system/$service.d/$1.conf"
        echo "wrote ${*:2} to /etc/systemd/system/$service.d/$1.conf"
    done
    systemctl daemon-reload
}

override_unit() {
    need_service
    add_drop_in override Environment=SITE=ours Nice=1
}

confirm_override() {
    systemctl show --value --property=Environment "${services[0]}" | grep -q SITE=ours && return
    echo "the drop-in file no longer applies to ${services[0]}"
    exit 1
}

# state_folders PARENT...: the folders in these that are named after the agent, or that hold its keys or logs.
state_folders() {
    local parent name path
    for parent in "$@"; do
        for name in "${packages[@]}" "${packages[0]%%-*}" "${services[@]%%[.@]*}"; do echo "$parent/$name"; done
        for path in "${identity[@]}" "${logs[@]}"; do
            [[ $path != "$parent"/*/* ]] || { path=${path#"$parent"/} && echo "$parent/${path%%/*}"; }
        done
    done | sort -u | while IFS= read -r path; do [[ ! -d $path || -L $path ]] || echo "$path"; done
}

# Does what a manual would say: a drop-in file, and the old user's files for the new one. Where the package manager
# has a way to record such owners, it is used.
change_user() {
    local old folders=() paths=() path
    need_service
    old=$(systemctl show --value --property=User "${services[0]}")
    useradd --system --user-group ops
    systemctl stop "${services[@]}"
    if [[ ${old:=root} == root ]]; then
        mapfile -t folders < <(state_folders /var/lib /var/log /var/cache /var/spool /run)
        mapfile -t paths < <(find -H "${folders[@]}" "${identity[@]}" "${logs[@]}" /dev/null ! -type c 2>/dev/null || true)
        ((${#config[@]} == 0)) || find -H "${config[@]}" ! -perm -o=r -exec chown -h ops {} + 2>/dev/null || true
    else
        mapfile -t paths < <(find /etc /opt /run /srv /var -xdev -user "$old" 2>/dev/null || true)
        find /etc /opt /run /srv /var -xdev -group "$(id -g "$old")" ! -user "$old" -exec chgrp -h ops {} +
        usermod --groups "$(id -nG "$old" | tr ' ' '\n' | tail -n +2 | paste -sd,)" ops
    fi
    for path in "${paths[@]}"; do
        if [[ $(stat -c %G "$path") == "$(id -gn "$old")" ]]; then chown -h ops:ops "$path"; else chown -h ops "$path"; fi
    done
    keep_owners "${paths[@]}" || does_not_apply 'rpm would give the files that it owns back to their user, as its manual says'
    add_drop_in user User=ops Group=ops
    echo "gave ${#paths[@]} files and folders of $old to ops, such as ${paths[*]:0:3}"
}

move_state() {
    local folder folders
    mapfile -t folders < <(state_folders /var/lib /var/cache /var/spool /var/log)
    ((${#folders[@]})) || does_not_apply 'it has no folder of its own under /var'
    ((${#services[@]} == 0)) || systemctl stop "${services[@]}"
    for folder in "${folders[@]}"; do
        mkdir -p "/srv/moved${folder%/*}"
        mv "$folder" "/srv/moved$folder"
        ln -s "/srv/moved$folder" "$folder"
        echo "moved $folder to /srv/moved$folder"
    done
}

forbid_programs_in_tmp() {
    local folder
    for folder in /tmp /var/tmp; do
        mount --bind "$folder" "$folder"
        mount -o remount,bind,noexec,nosuid,nodev "$folder"
    done
}

forbid_starts() {
    [[ $installer_names == *dpkg* ]] || does_not_apply 'policy-rc.d is for Debian packages'
    printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin /usr/sbin/policy-rc.d
}

# job COMMAND...: runs one of the package's periodic jobs. A failure is the package's.
job() {
    echo "ran $*"
    "$@" || exit 1
}

rotate_logs() {
    local settings=/run/harness/logrotate.conf log
    command -v logrotate >/dev/null || install_named logrotate >/dev/null
    { sed '/^include /d' /etc/logrotate.conf && printf 'include %s\n' "$@"; } >"$settings"
    job logrotate --force "$settings"
    for log in "${logs[@]}"; do is_continued "$log" || mark_rotated "$log"; done
}

keep_house() {
    local files file timer user command has_work=''
    mapfile -t files < <(own_files '^/etc/logrotate\.d/')
    ((${#files[@]} == 0)) || { has_work=yes && rotate_logs "${files[@]}"; }
    for file in $(own_files '/tmpfiles\.d/[^/]+\.conf$'); do has_work=yes && job systemd-tmpfiles --create --clean "$file"; done
    for timer in $(own_units timer); do
        systemctl is-enabled --quiet "$timer" || continue
        has_work=yes && job systemctl start "$(systemctl show --value --property=Unit "$timer")"
    done
    for file in $(own_files '^/etc/cron\.(hourly|daily|weekly|monthly)/[^.]+$'); do has_work=yes && job "$file"; done
    for file in $(own_files '^/etc/cron\.d/[^.]+$'); do
        # cron ignores a job's exit code, and many a line ends with a test that fails on purpose.
        while read -r user command; do
            has_work=yes && echo "ran $command" && { runuser -u "$user" -- sh -c "$command" </dev/null || true; }
        done < <(sed -nE 's/^(@(hour|dai|week|month|year)ly|[0-9*]\S*(\s+\S+){4})\s+//p' "$file")
    done
    [[ -n $has_work ]] || echo 'its packages have no log rotation, tmpfiles, timers or cron jobs'
}

"$@"
