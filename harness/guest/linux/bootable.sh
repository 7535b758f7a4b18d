#!/bin/bash
# Turns a distribution's image into one that boots systemd in a container.
set -euo pipefail

bash "${0%/*}/system.sh"

# The first group would act on the host's kernel or console; the second would run the package
# manager in the middle of a test.
systemctl mask \
    systemd-binfmt.service proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount \
    systemd-sysctl.service systemd-modules-load.service systemd-udevd.service \
    systemd-udev-trigger.service systemd-pstore.service systemd-timesyncd.service \
    sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
    sys-fs-fuse-connections.mount dev-hugepages.mount getty.target console-getty.service \
    apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer dnf-makecache.timer

mkdir -p /etc/systemd/journald.conf.d
printf '[Journal]\nStorage=volatile\nReadKMsg=no\nRateLimitIntervalSec=0\n' \
    >/etc/systemd/journald.conf.d/harness.conf
: >/etc/machine-id
install -m 755 "${0%/*}/init.sh" /usr/local/sbin/harness-init
