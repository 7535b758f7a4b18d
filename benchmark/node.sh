#!/bin/bash
# Runs in the containers of Molecule and of apt alone.
#   node.sh install ROLE VERSION MASTER ID
#   node.sh upgrade VERSION
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

case $1 in
install)
    systemctl is-system-running --wait || true
    echo 'deb [trusted=yes] file:/packages ./' >/etc/apt/sources.list
    apt-get update
    mkdir -p "/etc/salt/$2.d"
    {
        printf '%s: false\n' enable_fqdns_grains metadata_server_grains
        case $2 in
        master) printf '%s\n' 'auto_accept: true' 'worker_threads: 3' ;;
        minion) printf '%s\n' "master: $4" "id: $5" 'acceptance_wait_time: 1' ;;
        esac
    } >"/etc/salt/$2.d/benchmark.conf"
    apt-get install --yes "salt-$2=$3" "salt-common=$3"
    ;;
upgrade) apt-get install --yes "salt-minion=$2" "salt-common=$2" ;;
esac
