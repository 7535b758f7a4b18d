#!/bin/sh
# Has a running agent fetch its catalog now. It never starts one.
pid=$(systemctl show --property=MainPID --value puppet)
# Until the agent has written this file, the signal would end it.
[ "$pid" != "$(cat /run/harness-puppet.pid 2>/dev/null)" ] || kill -USR1 "$pid"
