#!/bin/bash
# service.sh restart|running|stopped|disabled|masked: acts on the agent's services, as an administrator would.
set -euo pipefail
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"
# shellcheck source=subject.sh
source "${0%/*}/subject.sh"

# With its sockets, which would otherwise start it again.
mapfile -t units < <({ printf '%s\n' "${services[@]}" && own_units 'service|socket'; } | sort -u)

case $1 in
restart)
    # An administrator's restart is no crash, and must not count towards systemd's limit on starts.
    systemctl reset-failed "${services[@]}" 2>/dev/null || true
    systemctl stop "${services[@]}"
    systemctl start "${services[@]}" || exec bash "${0%/*}/last-words.sh" "${services[@]}"
    ;;
running)
    systemctl unmask "${units[@]}"
    exec bash "${0%/*}/start.sh" "${services[@]}"
    ;;
*)
    systemctl stop "${units[@]}"
    systemctl reset-failed "${units[@]}" 2>/dev/null || true
    [[ $1 == stopped ]] || systemctl disable "${units[@]}"
    [[ $1 != masked ]] || systemctl mask "${units[@]}"
    ;;
esac
