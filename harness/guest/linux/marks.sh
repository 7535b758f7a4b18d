# shellcheck shell=bash
# A mark is the end of a log at one moment, so that a probe reads only what came after it.
# They are kept in memory, which a full disk does not touch, with a copy for after a reboot.
marks=/run/harness/marks
# shellcheck disable=SC2034
saved_marks=/var/lib/harness/marks

mark_of() { mark=$marks/${1//\//_}; }

# fingerprint FILE SIZE: of the bytes just before SIZE. It tells a log that grew from one that was written anew.
fingerprint() {
    local length=$(($2 < 512 ? $2 : 512))
    ((length == 0)) || dd if="$1" iflag=skip_bytes,count_bytes skip=$(($2 - length)) count=$length status=none | cksum
}

mark_log() {
    local now
    mark_of "$1"
    now=$(stat -Lc '%i %s' "$1" 2>/dev/null) || now='0 0'
    printf '%s\n' "$now $(fingerprint "$1" "${now#* }")" "$1" >"$mark"
}

# holds_marked FILE: whether it has the bytes that were marked. An empty log is known only by its inode.
holds_marked() {
    [[ -f $1 ]] || return 1
    if ((marked_size)); then
        [[ $(fingerprint "$1" "$marked_size" 2>/dev/null) == "$marked_print" ]]
    else
        [[ $(stat -Lc %i "$1") == "$marked_inode" ]]
    fi
}

# Whether the log has only grown since its mark, or did not exist then. Also sets the three marked_ variables.
is_continued() {
    marked_inode=0 marked_size=0 marked_print=''
    mark_of "$1"
    [[ ! -e $mark ]] || read -r marked_inode marked_size marked_print <"$mark"
    [[ $marked_inode == 0 ]] || holds_marked "$1"
}

# A container's files get other inode numbers when it restarts. This lists the logs whose marks are to follow them.
continued_logs() {
    local log
    while IFS= read -r log; do ! is_continued "$log" || echo "$log"; done < <(sed --separate --quiet 2p "$marks"/_*)
}

renumber_mark() {
    mark_of "$1"
    [[ ! -e $1 ]] || sed -i "1s/^[1-9][0-9]*/$(stat -Lc %i "$1")/" "$mark"
}

# Call after is_continued has failed. Sets `moved` to the file that a rotation or a move has made of the log.
find_moved() {
    while IFS= read -rd '' moved; do
        ! holds_marked "$moved" || return 0
    done < <(
        printf '%s\0' "$1"?*
        find "${1%/*}" /var/log -xdev -inum "$marked_inode" -print0 2>/dev/null
    )
    return 1
}

# Prints how many bytes of the log are old. One that was replaced or cut short is new as a whole.
old_bytes() { if is_continued "$1"; then echo "$marked_size"; else echo 0; fi; }

since_mark() {
    [[ ! -e $1 ]] || tail -c "+$(($(old_bytes "$1") + 1))" "$1"
}

# After a rotation that was asked for, the whole log is new, and it need not exist until the next line is written.
mark_rotated() {
    mark_of "$1"
    echo '0 0 rotated' >"$mark"
}

# is_marked_entry_first ARGUMENT...: the journal still has the marked entry, and these arguments of journalctl pick it.
is_marked_entry_first() {
    local cursor first
    cursor=$(<"$marks/cursor")
    read -r first < <(journalctl --quiet "$@" --output=export --cursor="$cursor" 2>/dev/null) || true
    [[ $first == "__CURSOR=$cursor" ]]
}

# journal_since_mark ARGUMENT...: the journal's new entries that these arguments of journalctl pick. Its --after-cursor
# skips the first entry that is picked, even if that is not the marked one.
journal_since_mark() {
    local from=--cursor
    ! is_marked_entry_first "$@" || from=--after-cursor
    journalctl --quiet --no-pager "$@" "$from=$(<"$marks/cursor")"
}
