#!/bin/bash
# facts.sh SECTION...: reads the node in one go and changes nothing. Each section is framed by
# "$FRAME NAME" and "$FRAME EXIT_CODE". SERVICES, PACKAGES, CONFIG, IDENTITY and LOGS hold one name a line.
# The first service is the agent's main one.
# shellcheck disable=SC2317 # The sections are called by name.
set -uo pipefail
export LC_ALL=C
# shellcheck source=marks.sh
source "${0%/*}/marks.sh"
# shellcheck source=processes.sh
source "${0%/*}/processes.sh"
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"

mapfile -t packages < <(printf '%s' "${PACKAGES?}")
mapfile -t logs < <(printf '%s' "${LOGS?}")
mapfile -t units < <(printf '%s' "${SERVICES?}")
unit=${units[0]}

section_packages() { list_packages; }
section_database() { audit_database; }
# Without a name, these three would be about every package.
section_files() { ((${#packages[@]} == 0)) || verify_files "${packages[@]}"; }
section_pristine() { ((${#packages[@]} == 0)) || pristine_config "${packages[@]}"; }
section_shipped() { ((${#packages[@]} == 0)) || shipped_paths "${packages[@]}"; }
section_history() { transaction_history; }
section_installer_output() { transaction_output && { [[ ! -e $marks/errors ]] || cat "$marks/errors"; }; }
section_package_log() { transaction_log; }
section_installer() { [[ ! -e $marks/installer ]] || cat "$marks/installer"; }
section_service() { systemctl show "$unit" --property=LoadState,ActiveState,SubState,UnitFileState,MainPID; }
section_reboot() { [[ ! -e /run/reboot-required ]] || echo '/run/reboot-required exists'; }
section_unit() { systemctl cat "$unit"; }

# The message that is left out comes by the dozen and says nothing about the agent.
section_journal() {
    journalctl --sync &&
        journal_since_mark --no-hostname "${units[@]/#/--unit=}" |
        sed '/This usually indicates unclean termination/d'
}

section_agent_log() {
    local log
    for log in "${logs[@]}"; do
        if ! is_continued "$log" && find_moved "$log"; then tail -c "+$((marked_size + 1))" "$moved" || return; fi
        since_mark "$log" || return
    done
}

# Logs with one file name are alternatives, for packages that keep the same log in different folders.
has_alternative() {
    local other
    for other in "${logs[@]}"; do [[ ${other##*/} != "${1##*/}" || ! -e $other ]] || return 0; done
    return 1
}

section_log_gaps() {
    local log cursor
    for log in "${logs[@]}"; do
        if is_continued "$log"; then
            [[ $marked_print == rotated ]] || has_alternative "$log" || echo "the log $log does not exist; correct the definition's \`logs\`"
        elif ! find_moved "$log"; then
            echo "the log $log was removed, replaced or cut short, so some of its lines could not be read"
        fi
    done
    # After a reboot, a journal in memory has rightly lost its earlier entries.
    cursor=$(<"$marks/cursor")
    [[ $cursor != *";b=$(tr -d - </proc/sys/kernel/random/boot_id);"* ]] || is_marked_entry_first ||
        echo 'the journal was emptied, so some of its lines could not be read'
}

describe_process() {
    local place=outside name words deleted='' groups=''
    { read -rd '' groups <"/proc/$1/cgroup"; } 2>/dev/null
    for name in "${units[@]}"; do [[ ${groups:-}/ != *"/$name"[/$'\n']* ]] || place=service; done
    { mapfile -d '' words <"/proc/$1/cmdline"; } 2>/dev/null || return 0
    # The harness's own sessions outlive an upgrade of the libraries that they map.
    [[ ${words[*]} != *harness-session* ]] || return 0
    if [[ -z ${BRIEF:-} ]] && ! deleted=$(sed -nE 's|^[^/]*(/.*) \(deleted\)$|deleted\t\1|p' "/proc/$1/maps" 2>/dev/null | sort -u); then
        [[ -e /proc/$1/exe ]] || return 0
        echo "cannot read /proc/$1/maps"
        return 1
    fi
    printf 'process\t%s\t%s\t%s\t%s\n' "$1" "$4" "$place" "${words[*]//[$'\n\t']/ }"
    [[ -z $deleted ]] || echo "$deleted"
}
section_processes() { each_process describe_process; }

# Without the files that they map.
section_members() { BRIEF=yes each_process describe_process; }

# A link is described by where it points. Only a root that is a link is also followed.
describe_files() {
    local root paths file owner mode target digest
    local -A digests=()
    while read -r root; do
        # With the copies that a package manager leaves beside a file.
        paths=("$root".{rpm,dpkg-,ucf-}*)
        [[ ! -e $root && ! -L $root ]] || paths+=("$root")
        if [[ -z $root ]] || ((${#paths[@]} == 0)); then continue; fi
        while IFS= read -rd '' digest; do
            digests[${digest:66}]=${digest:0:64}
        done < <(find -H "${paths[@]}" -type f -exec sha256sum --zero {} +)
        find -H "${paths[@]}" \( -type f -o -type l \) -printf '%u:%g %m %p\0%l\0' |
            while read -rd '' owner mode file && IFS= read -rd '' target; do
                digest=${target:+link to ${target//[$'\n\t']/ }}
                printf '%s\t%s\t%s\t%s\n' "${digest:-${digests[$file]?cannot be read}}" "$owner" "$mode" "${file//$'\n'/ }"
            done | sort -t $'\t' -k 4 || return
    done <<<"$1"
}
section_path() { [[ ! -e $CONFIG ]] || stat -Lc $'-\t%U:%G\t%a\t%n' "$CONFIG"; }
section_config() { describe_files "$CONFIG"; }
section_identity() { describe_files "$IDENTITY"; }

for name in "$@"; do
    echo "$FRAME $name"
    "section_$name" 2>&1
    printf '\n%s %s\n' "$FRAME" "$?"
done
