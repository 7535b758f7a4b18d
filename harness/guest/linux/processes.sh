# shellcheck shell=bash
# Reads the process table without starting a process, since it runs several times a second.

# each_process FUNCTION: calls it with pid, name, state and start time. Zombies are not alive, and the
# kernel's own threads are left out.
each_process() {
    local file line name rest
    for file in /proc/[0-9]*/stat; do
        { read -r line <"$file"; } 2>/dev/null || continue
        name=${line#*(}
        # shellcheck disable=SC2206 # Only numbers and a state letter follow the name.
        rest=(${line##*) })
        [[ ${rest[0]} == Z ]] || ((rest[6] & 0x200000)) || "$1" "${line%% *}" "${name%)*}" "${rest[0]}" "${rest[19]}" || return
    done
}

# pause MILLISECONDS: a read that never gets a line.
pause() {
    local seconds
    [[ -n ${silence:-} ]] || exec {silence}<> <(:)
    printf -v seconds %d.%03d $(($1 / 1000)) $(($1 % 1000))
    read -rt "$seconds" -u "$silence" || true
}
