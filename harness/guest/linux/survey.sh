#!/bin/bash
# survey.sh SECTION...: reads the whole machine and changes nothing. Sections are framed as in facts.sh. SERVICES,
# CONFIG and LOGS hold one name a line.
# shellcheck disable=SC2317 # The sections are called by name.
set -uo pipefail
export LC_ALL=C
# shellcheck source=marks.sh
source "${0%/*}/marks.sh"
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"

mapfile -t services < <(printf '%s' "${SERVICES:-}")
mapfile -t config < <(printf '%s' "${CONFIG:-}")
mapfile -t logs < <(printf '%s' "${LOGS:-}")
programs=/run/harness/programs.$$
mkdir -p "${programs%/*}"
trap 'rm -f "$programs"' EXIT

# Runs a command over files or processes that may vanish meanwhile. Any other complaint is a failure.
despite_vanishing() {
    local complaints
    { complaints=$("$@" 2>&1 >&3 | grep -vE 'No such (file or directory|process)$'); } 3>&1
    [[ -z $complaints ]] || { printf '\n%s\n' "$complaints" && false; }
}

section_clock() { date +%s.%N && cat /proc/uptime && getconf CLK_TCK; }

# The second file stands for the database where an agent installs itself.
section_packages_changed() { stat -c %.9Y "$(database_file)" /var/lib/harness/installe[d] | sort -n | tail -n 1; }

# Local file systems, without what is temporary, the harness's own, the package manager's, or compiled from a source
# file beside it.
section_files() {
    local root roots=(/) folder left_out=()
    local temporary=(/proc /sys /dev /run /tmp /var/tmp /var/lib/harness /var/log/journal "${manager_folders[@]}")
    while read -r root; do
        printf -v root %b "$root"
        for folder in "${temporary[@]}"; do [[ $root/ != "$folder"/* ]] || continue 2; done
        [[ $root == / || ! -d $root ]] || roots+=("$root")
    done < <(findmnt --raw --noheadings --output TARGET --types ext2,ext3,ext4,xfs,btrfs,zfs,f2fs,vfat,tmpfs)
    for folder in "${temporary[@]}"; do left_out+=(-path "$folder" -o); done
    despite_vanishing find "${roots[@]}" -xdev -type d \( "${left_out[@]}" -name __pycache__ \) -prune -o ! -name '*.py[co]' \
        -printf '%y%Y %U %G %m %s %T@ %p\0%l\0' -type f -perm /111 -fprint0 "$programs"
}

# Call after section_files. A system without getcap has no setcap either.
section_capabilities() { ! command -v getcap >/dev/null || despite_vanishing xargs -0r getcap <"$programs"; }

section_shipped() { paths_by_package; }
section_users() { cat /etc/passwd; }
section_groups() { cat /etc/group; }

# Each unit file with its state, as `systemctl list-unit-files` has it. That command reads every folder again for every
# unit, so it is asked only about those that something under /etc or /run names. The others are as their package left them.
section_unit_files() {
    local folders listing named plain
    read -ra folders < <(systemctl show --value --property=UnitPath) || return
    listing=$(find "${folders[@]}" -mindepth 1 -maxdepth 2 -regextype posix-extended -regex '.*\.(service|socket|timer|path)' \
        -printf '%d %y %p %l\n' 2>/dev/null)
    mapfile -t named < <(awk '$3 ~ "^/(etc|run)/" || $4 == "/dev/null" {
        for (at = 3; at <= NF; at++) { sub(/.*\//, "", $at); print $at; if (sub(/@.*\./, "@.", $at)) print $at } }' <<<"$listing" | sort -u)
    mapfile -t plain < <(awk '$1 == 1 && $2 == "f" && $3 !~ "^/(etc|run)/" { print $3 }' <<<"$listing")
    ((${#plain[@]})) || return
    {
        ((${#named[@]} == 0)) || systemctl list-unit-files --no-legend --full -- "${named[@]//\\/\\\\}" || (($? == 1)) || return
        grep -lE '^(WantedBy|RequiredBy|UpheldBy|Alias) *= *\S' "${plain[@]}" | sed 's/$/ disabled/'
        grep -lE '^Also *= *\S' "${plain[@]}" | sed 's/$/ indirect/'
        printf '%s static\n' "${plain[@]}"
    } | awk '{ sub(/.*\//, "", $1) } !seen[$1]++ { print $1, $2 }'
}

section_units() { systemctl show --property="${UNIT_PROPERTIES?}" '*.service' '*.socket' '*.timer' '*.path'; }

# Each line of the small text files among the configuration, behind its file's name.
section_texts() {
    ((${#config[@]} == 0)) || find -H "${config[@]}" -type f -size -65k -print0 2>/dev/null | head -zn 1000 | xargs -0r grep -sIHZ ''
    true
}

section_processes() { despite_vanishing grep -aH '' /proc/[0-9]*/{stat,cgroup}; }
section_credentials() { despite_vanishing grep -aHE '^(Uid|Gid|Groups|CapPrm|RssAnon|VmSwap):' /proc/[0-9]*/status; }

# A process that is ending denies access to these.
section_descriptors() { find /proc/[0-9]*/{exe,fd} -maxdepth 1 -type l -printf '%p %l\0' 2>/dev/null || true; }

section_sockets() {
    local tables=(/proc/net/{tcp,udp,unix} /proc/net/{tcp,udp}[6])
    cat /proc/sys/net/ipv4/ip_local_port_range && grep -aH '' "${tables[@]}"
}

journal() { journal_since_mark --output=cat "${services[@]/#/--unit=}" "$@"; }

# The size of what the service has logged since the mark, and then each form of line that may report an error, with
# its count and an example. Lines have one form if they differ only in words with a digit.
section_logged() {
    local log
    {
        journal && for log in "${logs[@]}"; do since_mark "$log"; done
        printf '\n%s\n' "$FRAME"
        journal --priority=err
    } | awk -v frame="$FRAME" -v words="${ERROR_WORDS?}" '
        $0 == frame { is_error = 1; next }
        !is_error { size += length($0) + 1 }
        is_error || tolower($0) ~ words {
            line = form = substr($0, 1, 500)
            gsub(/[A-Za-z_]*[0-9][A-Za-z0-9_]*/, "#", form)
            gsub(/\t/, " ", form)
            form = (is_error + 0) "\t" form
            if (!(form in count) && ++forms > 2000) form = "1\tother errors"
            count[form]++
            example[form] = line
        }
        END { print size + 0; for (form in count) print count[form] "\t" form "\t" example[form] }'
}

# Reads pairs of a length and a path, each ended by a zero byte. The length 0 stands for the whole file.
section_digests() {
    local length path whole=()
    while read -rd '' length && IFS= read -rd '' path; do
        if ((length == 0)); then
            whole+=("$path")
        elif [[ -f $path ]]; then
            printf '%s %s %s %s\0' "$length" "$(stat -c %s "$path")" "$(head -c "$length" "$path" | sha256sum | cut -c-64)" "$path"
        fi 2>/dev/null
    done
    ((${#whole[@]} == 0)) || printf '%s\0' "${whole[@]}" | xargs -0 sha256sum --zero 2>/dev/null | sed -zE 's/^(\S+)  /0 0 \1 /'
    true
}

print_sections() {
    local name
    for name in "$@"; do
        echo "$FRAME $name"
        "section_$name" 2>&1
        printf '\n%s %s\n' "$FRAME" "$?"
    done
}

# The sections about units wait for systemd, so they are read while the others read the disk.
of_units=() others=()
for name in "$@"; do
    if [[ $name == unit* ]]; then of_units+=("$name"); else others+=("$name"); fi
done
((${#of_units[@]} == 0)) || exec {units}< <(text=$(print_sections "${of_units[@]}") && printf '%s\n' "$text")
print_sections "${others[@]}"
((${#of_units[@]} == 0)) || cat <&"$units"
