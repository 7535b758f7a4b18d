#!/bin/bash
# start.sh SERVICE...: enables and starts them. Enabling reloads systemd, so that is done only where it is needed.
for service in "$@"; do
    [[ $(systemctl show --value --property=UnitFileState "$service") == enabled ]] || systemctl enable "$service" || exit
done
systemctl start "$@" && exit
code=$?
journalctl --sync
journalctl --quiet --no-pager --no-hostname --lines=40 "${@/#/--unit=}" | grep -v ' systemd\[1\]: '
exit "$code"
