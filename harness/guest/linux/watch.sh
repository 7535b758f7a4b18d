#!/bin/bash
# watch.sh LAST SECONDS: prints the installer's state as soon as it differs from LAST, or after
# SECONDS times PACE, followed by "idle" if nothing on the node used the processor meanwhile.
set -u
# shellcheck source=marks.sh
source "${0%/*}/marks.sh"
# shellcheck source=processes.sh
source "${0%/*}/processes.sh"
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"

activity=idle
look() {
    [[ $2 =~ ^($installer_names)$ || $wrapper == "running $1" ]] && state=running awaited=$1
    [[ $1 != "$$" && $3 == [RD] ]] && activity=working
    return 0
}

# Ends early when the installer's process does, or when the harness's wrapper starts one.
pause_until_news() {
    for _ in {1..10}; do
        pause $(($1 / 10))
        [[ -z $awaited || -e /proc/$awaited ]] || return 0
        [[ $state != waiting || ! -e $marks/installer ]] || return 0
    done
}

# On an emulated node one look takes seconds, which the installer would lose.
stride=$((${PACE:-1} > 1 ? 4 : 1))
for ((tick = 0; ; tick += stride)); do
    state='' wrapper='' awaited=''
    # Asked before the look at the processes, so that a start in between is not taken for an end.
    began=no
    [[ $1 == running || -e $marks/installer ]] || ! transaction_began || began=yes
    [[ ! -e $marks/installer ]] || { read -r wrapper <"$marks/installer"; began=yes; }
    each_process look
    if [[ -z $state ]]; then
        if [[ $began == yes ]] || { [[ $1 == running ]] && transaction_began; }; then state=ended; else state=waiting; fi
    fi
    if [[ $state != "$1" ]] || ((tick >= $2 * 4)); then break; fi
    pause_until_news $((${PACE:-1} * stride * 250))
done
((tick >= 4)) || activity=working
echo "$state $activity"
