#!/bin/bash
# Stands in front of a program that dpkg or a postinst calls, and holds it up while a fault waits for that phase.
name=${0##*/} phase=none
[[ $name != dpkg-deb || $1 != --fsys-tarfile ]] || phase=unpack
[[ $name == dpkg-deb || ${DPKG_MAINTSCRIPT_NAME:-} != postinst ]] || phase=configure
while [[ -e ${0%/bin/*}/$phase ]] && ((SECONDS < 30)); do sleep 0.05; done
PATH=${PATH//"${0%/*}:"/} exec "$name" "$@"
