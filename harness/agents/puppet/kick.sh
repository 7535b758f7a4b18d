#!/bin/sh
# Has a running agent fetch its catalog now. It never starts one.
stamp=/run/harness-kicked
pid=$(systemctl show --property=MainPID --value puppet)
# Until the agent has written this file, the signal would end it.
[ "$pid" = "$(cat /run/harness-puppet.pid 2>/dev/null)" ] || exit 0
# It looks at its signals every 5 s, and would make a run for each.
if pgrep -P "$pid" >/dev/null; then
    rm -f "$stamp"
elif [ -z "$(find "$stamp" -newermt '6 seconds ago' 2>/dev/null)" ]; then
    touch "$stamp"
    kill -USR1 "$pid"
fi
