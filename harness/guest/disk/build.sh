#!/bin/bash
# Runs in a builder of a node's image, and makes that system a virtual machine's: /build/disk.tar gets
# root.img, vmlinuz and initrd.img. The machine's second disk is a tar archive of its name, keys and addresses.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

if ! command -v apt-get >/dev/null; then
    echo "only Debian and Ubuntu can be made a disk; give the platform a 'cloud_image'" >&2
    exit 3
fi
kernel=linux-image-cloud-$(dpkg --print-architecture)
! grep -q '^ID=ubuntu' /etc/os-release || kernel=linux-image-virtual

printf '#!/bin/sh\nexit 101\n' | install /dev/stdin /usr/sbin/policy-rc.d
mkdir -p /etc/initramfs-tools/conf.d /usr/share/initramfs-tools/modules.d
echo MODULES=list >/etc/initramfs-tools/conf.d/harness
printf '%s\n' virtio_pci virtio_blk ext4 crc32c >/usr/share/initramfs-tools/modules.d/harness
apt-get update --error-on=any
apt-get install --yes --no-install-recommends "$kernel" initramfs-tools zstd udev kmod openssh-server e2fsprogs iproute2
apt-get clean

mkdir root
tar --create --one-file-system --xattrs --directory=/ . | tar --extract --xattrs --xattrs-include='*' --directory=root
cp --dereference /boot/vmlinuz-* vmlinuz
cp --dereference /boot/initrd.img-* initrd.img
cd root
# What a container has, or does for speed, would hide the very faults that need a machine.
rm -rf .dockerenv run/* run/.[a-z]* tmp/* var/lib/harness usr/local/sbin/harness-init usr/sbin/policy-rc.d \
    etc/dpkg/dpkg.cfg.d/harness etc/ssh/ssh_host_* etc/resolv.conf
sed -i 's/^Storage=.*/Storage=persistent/' etc/systemd/journald.conf.d/harness.conf
echo '127.0.0.1 localhost' >etc/hosts
echo localhost >etc/hostname
: >etc/machine-id
echo 'HostKey /etc/ssh/ssh_host_ed25519_key' >etc/ssh/sshd_config.d/harness.conf
cat >etc/systemd/system/harness-seed.service <<'UNIT'
[Unit]
DefaultDependencies=no
Before=sysinit.target systemd-networkd.service
ConditionPathExists=!/etc/ssh/ssh_host_ed25519_key

[Service]
Type=oneshot
ExecStart=sh -c 'tar --extract --touch --directory=/ --file=/dev/vdb && hostname -F /etc/hostname && sync'

[Install]
WantedBy=sysinit.target
UNIT
systemctl --root=. unmask systemd-udevd.service systemd-udev-trigger.service systemd-sysctl.service systemd-modules-load.service
systemctl --root=. enable harness-seed.service systemd-networkd.service
systemctl --root=. mask systemd-networkd-wait-online.service e2scrub_reap.service e2scrub_all.timer fstrim.timer
cd ..

mkfs.ext4 -q -N 400000 -E lazy_itable_init=0,lazy_journal_init=1 -d root root.img 16G
rm -rf root
tar --create --sparse --format=gnu --file=disk.tar root.img vmlinuz initrd.img
