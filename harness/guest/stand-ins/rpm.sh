#!/bin/bash
# Makes Debian a stand-in for the RHEL family: the real rpm and dnf, on a userland that is not theirs.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

apt-get update --error-on=any
apt-get install --yes --no-install-recommends rpm dnf dmidecode pciutils openssl logrotate
apt-get clean
# It would rotate the logs in the middle of a test.
rm -f /etc/systemd/system/timers.target.wants/logrotate.timer

# Scriptlets are written for a /bin/sh that is bash.
ln -sf bash /bin/sh
# Debian's rpm keeps a database for each user, in $HOME, which a service does not have.
mkdir -p /etc/rpm /etc/dnf /etc/yum.repos.d /var/lib/dnf
echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros.harness
[[ -e /etc/dnf/dnf.conf ]] || echo '[main]' >/etc/dnf/dnf.conf

# rpm knows nothing of what dpkg installed, so one package vouches for it. It has a file, since a survey that
# sees no file of any package is taken to have failed.
cat >/build/userland.spec <<'SPEC'
Name: debian-userland
Version: 12
Release: 1
Summary: What Debian's own packages provide
License: none
BuildArch: noarch
Provides: system-release(releasever) = 12
Provides: /bin/sh /bin/bash /usr/sbin/groupadd /usr/sbin/useradd /usr/sbin/usermod
Provides: bash coreutils systemd dmidecode openssl pciutils which logrotate
%description
%install
install -D -m 644 /etc/rpm/macros.harness %{buildroot}/etc/rpm/macros.harness
%files
/etc/rpm/macros.harness
SPEC
rpmbuild -bb --define '_topdir /build/rpm' /build/userland.spec
rpm --install /build/rpm/RPMS/noarch/*.rpm
