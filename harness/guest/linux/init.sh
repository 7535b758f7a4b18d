#!/bin/sh
# A container's first process. The engine mounts the container's own cgroups read-only, and systemd
# needs to write to its tree: the whole of it on cgroup v2, the named one on v1.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    mount -o remount,bind,rw /sys/fs/cgroup
elif [ -d /sys/fs/cgroup/systemd ]; then
    mount -o remount,bind,rw /sys/fs/cgroup/systemd
fi
# A node that starts from a snapshot gets its own settings and keys before any service runs.
if [ -e /var/lib/harness/frozen ]; then
    mkfifo /run/harness-thawed 2>/dev/null
    read -r _ </run/harness-thawed
fi
exec /sbin/init
