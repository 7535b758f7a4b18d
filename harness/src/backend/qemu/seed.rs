//! What a guest reads at its first boot: its name, its addresses, and keys that are made for it alone.

use std::path::Path;
use std::{fs, io};

use serde_json::json;
use tokio::process::Command;

use super::arguments::mac;
use crate::backend::{Group, Origin};
use crate::host;
use crate::transport::{Upload, posix};

pub(super) const KEY: &str = "key";
pub(super) const HOST_KEY: &str = "host_key.pub";

pub(super) async fn write(folder: &Path, group: &Group, node: usize) -> io::Result<()> {
    for name in [KEY, "host_key"] {
        host::run(
            Command::new("ssh-keygen")
                .args(["-q", "-t", "ed25519", "-N", "", "-C", "harness", "-f", name])
                .current_dir(folder),
        )
        .await?;
    }
    let read = |name| fs::read_to_string(folder.join(name));
    let (key, host_key, public_host_key) = (read("key.pub")?, read("host_key")?, read(HOST_KEY)?);
    let (name, address) = (&group.nodes[node].name, format!("{}/24", group.address(node)));

    if matches!(group.nodes[node].origin, Origin::BuiltDisk(_)) {
        let card = |number, settings: &str| {
            let text =
                format!("[Match]\nMACAddress={}\n[Network]\nLinkLocalAddressing=no\n{settings}\n", mac(number, node));
            Upload::bytes(format!("/etc/systemd/network/{number}-harness.network"), text)
        };
        let files = [
            Upload::bytes("/etc/hostname", name.as_str()),
            Upload::bytes("/etc/resolv.conf", if group.is_open { "nameserver 10.0.2.3\n" } else { "" }),
            Upload::bytes("/etc/ssh/ssh_host_ed25519_key", host_key).mode(0o600),
            Upload::bytes("/root/.ssh/authorized_keys", key).mode(0o600),
            card(0, if group.is_open { "Address=10.0.2.15/24\nGateway=10.0.2.2" } else { "Address=10.0.2.15/24" }),
            card(1, &format!("Address={address}")),
        ];
        return io::copy(&mut posix::archive(&files)?, &mut fs::File::create(folder.join("seed.tar"))?).map(drop);
    }

    // JSON is YAML too.
    let user = json!({
        "users": [{"name": "root", "ssh_authorized_keys": [key.trim()]}],
        "disable_root": false,
        "manage_etc_hosts": false,
        "ssh_keys": {"ed25519_private": host_key, "ed25519_public": public_host_key.trim()},
        "ssh_genkeytypes": ["ed25519"],
    });
    let mut cards = json!({"host": {"match": {"macaddress": mac(0, node)}, "set-name": "eth0", "dhcp4": true}});
    if group.nodes.len() > 1 {
        cards["group"] = json!({"match": {"macaddress": mac(1, node)}, "set-name": "eth1", "addresses": [address]});
    }
    let seed = folder.join("seed");
    fs::create_dir(&seed)?;
    fs::write(seed.join("meta-data"), json!({"instance-id": group.id, "local-hostname": name}).to_string())?;
    fs::write(seed.join("network-config"), json!({"version": 2, "ethernets": cards}).to_string())?;
    fs::write(seed.join("user-data"), format!("#cloud-config\n{user}"))
}
