#!/bin/bash
# last-words.sh SERVICE...: prints what services that did not start have logged, and fails.
journalctl --sync
journalctl --quiet --no-pager --no-hostname --lines=40 "${@/#/--unit=}" | grep -v ' systemd\[1\]: '
exit 1
