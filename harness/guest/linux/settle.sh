#!/bin/bash
# settle.sh SERVICE QUIET_MS DEADLINE_MS: prints each state that the service passes through, then
# "settled" once it has kept one for QUIET_MS, or "crashing" or "unsettled".
set -euo pipefail
# shellcheck source=processes.sh
source "${0%/*}/processes.sh"

now() { clock=$((${EPOCHREALTIME//[.,]/} / 1000)); }
now
started=$clock changed=$clock last='' restarts=0 last_count=''
while :; do
    state=$(systemctl show "$1" --property=ActiveState,SubState,MainPID,NRestarts,Job )
    state="${state//$'\n'/ } "
    now
    if [[ $state != "$last" ]]; then
        echo "$state"
        last=$state changed=$clock
        count=${state##*NRestarts=}
        count=${count%% *}
        if [[ -n $last_count ]] && ((count > last_count)); then restarts=$((restarts + count - last_count)); fi
        last_count=$count
    fi
    # One automatic restart is how some agents load their new code.
    if ((restarts >= 2)); then
        echo crashing
        exit
    elif [[ ! $state =~ Job=[0-9]|activating|reloading ]] && ((clock - changed >= $2)); then
        echo settled
        exit
    elif ((clock - started >= $3)); then
        echo unsettled
        exit
    fi
    pause $((${PACE:-1} * 250))
done
