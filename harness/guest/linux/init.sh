#!/bin/sh
# A container's first process. On cgroup v2 the engine mounts the container's own subtree read-only.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    mount -o remount,rw /sys/fs/cgroup
fi
exec /sbin/init
