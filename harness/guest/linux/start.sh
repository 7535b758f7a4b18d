#!/bin/bash
# start.sh SERVICE...: enables and starts them. Enabling reloads systemd, so that is done only where it is needed.
for service in "$@"; do
    [[ $(systemctl show --value --property=UnitFileState "$service") == enabled ]] || systemctl enable "$service" || exit
done
systemctl start "$@" || exec bash "${0%/*}/last-words.sh" "$@"
