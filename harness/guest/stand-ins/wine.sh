#!/bin/bash
# Makes Debian a stand-in for Windows: Wine's cmd, registry, service manager and Windows Installer.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

apt-get update --error-on=any
# Without the preloader, a process now and then fails to start: its heap lies on a page that Wine needs.
apt-get install --yes --no-install-recommends wine64 wine64-preloader
apt-get clean

install /dev/stdin /usr/local/bin/in-wine <<'SCRIPT'
#!/bin/sh
export WINEPREFIX=/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe=' LANG=C.UTF-8
cd /wine/drive_c 2>/dev/null
[ "$1" != --server ] || { shift; exec /usr/lib/wine/wineserver64 "$@"; }
exec /usr/lib/wine/wine64 "$@"
SCRIPT
in-wine wineboot --init
in-wine winecfg -v win10
in-wine --server --wait
echo disable >/wine/.update-timestamp

# The prefix holds a copy of each of Wine's own libraries, 0.7 GB in all.
for library in /usr/lib/*/wine/x86_64-windows/*; do
    copy=/wine/drive_c/windows/system32/${library##*/}
    ! cmp --silent "$library" "$copy" || ln -sf "$library" "$copy"
done

# A start of this unit is the stand-in's boot: it starts every automatic service.
cat >/etc/systemd/system/wine.service <<'UNIT'
[Service]
Type=forking
ExecStart=/usr/local/bin/in-wine --server --persistent
ExecStartPost=/usr/local/bin/in-wine cmd /c exit
ExecStop=/usr/local/bin/in-wine --server --kill

[Install]
WantedBy=multi-user.target
UNIT
systemctl enable wine.service
