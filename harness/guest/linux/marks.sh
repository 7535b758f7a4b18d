# shellcheck shell=bash
# A mark is the end of a log at one moment, so that a probe reads only what came after it.
# They are kept in memory, which a full disk does not touch, with a copy for after a reboot.
marks=/run/harness/marks
# shellcheck disable=SC2034
saved_marks=/var/lib/harness/marks

mark_of() { mark=$marks/${1//\//_}; }

mark_log() {
    mark_of "$1"
    stat -c '%i %s' "$1" >"$mark" 2>/dev/null || echo '0 0' >"$mark"
}

# Prints how many bytes of the log are old. One that was replaced or cut short is new as a whole.
old_bytes() {
    local inode=0 size=0 now
    mark_of "$1"
    [[ ! -e $mark ]] || read -r inode size <"$mark"
    now=$(stat -c '%i %s' "$1" 2>/dev/null) || now='0 0'
    if [[ ${now% *} == "$inode" ]] && ((${now#* } >= size)); then echo "$size"; else echo 0; fi
}

since_mark() {
    [[ ! -e $1 ]] || tail -c "+$(($(old_bytes "$1") + 1))" "$1"
}
