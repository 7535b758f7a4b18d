#!/bin/sh
# A container's first process. The engine mounts the container's own cgroups read-only, and systemd
# needs to write to its tree: the whole of it on cgroup v2, the named one on v1.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    mount -o remount,bind,rw /sys/fs/cgroup
elif [ -d /sys/fs/cgroup/systemd ]; then
    mount -o remount,bind,rw /sys/fs/cgroup/systemd
fi
# A real machine has IPv6 addresses even on a network without IPv6, and some daemons need one to listen on "::".
# The card's address never finishes its test for duplicates, so it cannot be used to reach the host.
if mkdir /run/harness-proc && mount -t proc proc /run/harness-proc; then
    for card in /run/harness-proc/sys/net/ipv6/conf/lo /run/harness-proc/sys/net/ipv6/conf/eth0; do
        [ -e "$card/disable_ipv6" ] || continue
        echo 2000000000 >"$card/dad_transmits" && echo 0 >"$card/disable_ipv6"
    done
    umount /run/harness-proc
    rmdir /run/harness-proc
fi
# A node that starts from a snapshot gets its own settings and keys before any service runs.
if [ -e /var/lib/harness/frozen ]; then
    mkfifo /run/harness-thawed 2>/dev/null
    read -r _ </run/harness-thawed
fi
exec /sbin/init
