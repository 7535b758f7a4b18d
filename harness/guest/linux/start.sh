#!/bin/bash
# start.sh SERVICE: enables and starts it. Enabling reloads systemd, so that is done only where it is needed.
[[ $(systemctl show --value --property=UnitFileState "$1") == enabled ]] || systemctl enable "$1" || exit
exec systemctl start "$1"
