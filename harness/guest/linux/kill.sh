#!/bin/bash
# kill.sh FOLDER N SCRIPT: runs the script, and kills all its processes right after the Nth time that they
# add, rename or remove an entry whose path starts with FOLDER. Prints "killed CALL", or "ended CODE" if
# there was no Nth time. Fails if the kill came too late.
set -euo pipefail
folder=$1 wanted=$2 count=0 last='' scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if ! command -v strace >/dev/null; then
    # shellcheck source=../apt/manager.sh
    source "${0%/*}/manager.sh"
    install_named strace >&2
fi

kill_tree() {
    local child
    kill -STOP "$1" 2>/dev/null || return 0
    for child in $(pgrep -P "$1"); do kill_tree "$child"; done
    kill -KILL "$1"
}

# strace reports each such call and then holds its process for a moment, in which the kill lands.
calls='/^(rename|unlink|rmdir|mkdir|link|symlink)(at2?)?$'
mkfifo "$scratch/calls"
strace --follow-forks --seccomp-bpf --quiet=all --decode-fds=path --successful-only --signal=none \
    --trace="$calls" --inject="$calls:delay_exit=300ms" --output="$scratch/calls" sh -ec "$3" >&2 &
tracer=$!
while read -r pid call; do
    [[ $call == *[\"\<]"$folder"* ]] || continue
    count=$((count + 1))
    if ((count == wanted)); then
        kill -KILL "$pid"
        for child in $(pgrep -P "$tracer"); do kill_tree "$child"; done
        last=${call% = *}
    fi
done <"$scratch/calls"
code=0
wait "$tracer" || code=$?

if ((count > wanted)); then
    echo "the script made another change before the kill reached it" >&2
    exit 1
fi
if [[ -n $last ]]; then echo "killed $last"; else echo "ended $code"; fi
