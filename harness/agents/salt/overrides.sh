#!/bin/sh
# overrides.sh list|audit: spares a node without synced code the seconds that Salt's loader takes.
for file in /var/cache/salt/minion/extmods/modules/*.py /var/cache/salt/minion/extmods/states/*.py; do
    [ ! -e "$file" ] || exec ./python.sh overrides.py "$1"
done
[ "$1" = list ] || echo '{"problems": []}'
