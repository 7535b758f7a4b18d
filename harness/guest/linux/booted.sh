#!/bin/bash
# Ends when systemd has finished starting. "degraded" is usual in a container.
while :; do
    state=$(systemctl is-system-running 2>/dev/null)
    case $state in
    running | degraded) exit 0 ;;
    maintenance | stopping)
        echo "systemd is in the state '$state'" >&2
        exit 1
        ;;
    esac
    sleep 0.1
done
