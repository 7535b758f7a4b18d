#!/bin/bash
# equip.sh ACTION [ARGUMENT...]: what a node gets beside the agent.
# shellcheck disable=SC2317 # The actions are called by name.
set -euo pipefail
# shellcheck source=marks.sh
source "${0%/*}/marks.sh"
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"

key=/root/.ssh/id_ed25519

add_packages() { install_named "$@"; }

print_new_key() {
    ssh-keygen -q -t ed25519 -N '' -C harness -f /run/harness/key
    cat /run/harness/key
    rm /run/harness/key*
}

# Reads the cell's key. It is every node's host key too, so that no node has to trust a key that it does not know.
join_by_ssh() {
    local public service
    install -d -m 700 "${key%/*}"
    install -m 600 /dev/stdin "$key"
    public=$(ssh-keygen -y -f "$key")
    echo "$public" >>/root/.ssh/authorized_keys
    echo "* $public" >>/etc/ssh/ssh_known_hosts
    sed -i "1i HostKey $key\nPasswordAuthentication no" /etc/ssh/sshd_config
    service=$([[ $installer_names == *dpkg* ]] && echo ssh || echo sshd)
    systemctl enable --quiet "$service"
    systemctl restart "$service"
}

# Prints the system's name and release, and then each package that has yet to be upgraded.
describe_release() {
    # shellcheck disable=SC1091 # It is the node's.
    (source /etc/os-release && echo "$ID ${VERSION_ID:-}")
    pending_upgrades
}

"$@"
