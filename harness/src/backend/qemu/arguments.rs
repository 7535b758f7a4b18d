//! QEMU's command lines. Each runs in its own folder, to which its paths are relative.

use crate::backend::{Group, Origin};

pub(super) const DISK: &str = "disk.qcow2";
pub(super) const SERIAL: &str = "serial.log";
pub(super) const MONITOR: &str = "monitor.sock";
/// The network card that leads to the rest of the group.
pub(super) const LAN: &str = "lan";

#[derive(Debug, Clone)]
pub(super) struct Machine {
    pub(super) architecture: String,
    /// kvm, hvf, or `None` for software emulation.
    pub(super) accelerator: Option<&'static str>,
}

/// The card to the host has the number 0, and the one to the group 1.
pub(super) fn mac(card: u8, node: usize) -> String {
    format!("52:54:00:00:{card:02x}:{:02x}", node + 10)
}

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(Into::into).collect()
}

/// Debian and Fedora keep it apart from QEMU, which otherwise finds its own copy by name.
fn arm_firmware() -> &'static str {
    let packaged = ["/usr/share/qemu-efi-aarch64/QEMU_EFI.fd", "/usr/share/edk2/aarch64/QEMU_EFI.fd"];
    packaged.into_iter().find(|path| std::path::Path::new(path).exists()).unwrap_or("edk2-aarch64-code.fd")
}

impl Machine {
    pub(super) fn is_x86(&self) -> bool {
        self.architecture == "x86_64"
    }

    /// A machine with no devices.
    pub(super) fn bare(&self) -> Vec<String> {
        // The least that RHEL 9 runs on. As an AMD it needs no page-table isolation, which is slow to emulate.
        const X86: &str = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt";
        let (board, emulated) = if self.is_x86() { ("q35", X86) } else { ("virt", "cortex-a72") };
        let (accelerator, cpu) = self.accelerator.map_or(("tcg", emulated), |name| (name, "host"));
        words(&format!(
            "qemu-system-{} -nodefaults -no-user-config -display none -machine {board} -accel {accelerator} -cpu {cpu}",
            self.architecture
        ))
    }

    /// A QEMU without a machine, which only passes frames among the guests.
    pub(super) fn hub(&self, group: &Group) -> Vec<String> {
        let mut argv = words(&format!(
            "qemu-system-{} -nodefaults -no-user-config -display none -machine none",
            self.architecture
        ));
        for node in 0..group.nodes.len() {
            argv.extend(words(&format!(
                "-netdev dgram,id=n{node},local.type=unix,local.path=.hub{node},remote.type=unix,remote.path=.guest{node}
                 -netdev hubport,id=p{node},hubid=0,netdev=n{node}"
            )));
        }
        argv
    }

    pub(super) fn guest(&self, group: &Group, node: usize) -> Vec<String> {
        let (spec, mut argv) = (&group.nodes[node], self.bare());
        // With port 0, QEMU picks a free one.
        let forwards =
            [(0, 22)].iter().chain(&spec.ports).map(|(host, guest)| format!(",hostfwd=tcp:127.0.0.1:{host}-:{guest}"));
        // `unsafe` only skips the host's own sync: a killed QEMU has still handed over all that its guest flushed.
        argv.extend(words(&format!(
            "-name harness-{id}-{name} -m {memory} -smp {cores} -device virtio-rng-pci
             -drive if=virtio,format=qcow2,cache=unsafe,file={DISK}
             -chardev file,id=serial,append=on,path={SERIAL} -serial chardev:serial
             -qmp unix:{MONITOR},server=on,wait=off
             -netdev user,id=host,ipv6=off,restrict={sealed}{forwards} -device virtio-net-pci,netdev=host,romfile=,mac={mac}",
            id = group.id,
            name = spec.name,
            memory = spec.megabytes(),
            cores = if self.accelerator.is_some() { 2 } else { 1 },
            sealed = if group.is_open { "off" } else { "on" },
            forwards = forwards.collect::<String>(),
            mac = mac(0, node),
        )));
        if group.nodes.len() > 1 {
            argv.extend(words(&format!(
                "-netdev dgram,id=group,local.type=unix,local.path=../.guest{node},remote.type=unix,remote.path=../.hub{node}
                 -device virtio-net-pci,id={LAN},netdev=group,romfile=,mac={}",
                mac(1, node)
            )));
        }
        if let Origin::BuiltDisk(folder) = &spec.origin {
            let console = if self.is_x86() { "ttyS0" } else { "ttyAMA0" };
            argv.extend(words("-drive if=virtio,format=raw,readonly=on,file=seed.tar"));
            argv.extend(["-kernel".into(), folder.join("vmlinuz").display().to_string()]);
            argv.extend(["-initrd".into(), folder.join("initrd.img").display().to_string()]);
            // An emulated processor does not speculate.
            let extra = if self.accelerator.is_some() { "" } else { " mitigations=off" };
            argv.extend([
                "-append".into(),
                format!("root=/dev/vda rw console={console} loglevel=4 panic=-1 no_timer_check{extra}"),
            ]);
        } else {
            // With its source named, cloud-init asks no metadata service.
            argv.extend(words(
                "-drive if=virtio,driver=vvfat,dir=seed,label=cidata,readonly=on -smbios type=1,serial=ds=nocloud",
            ));
            // Some images' boot loaders hang without a display, and an Arm board has no firmware of its own.
            argv.extend(if self.is_x86() { words("-device VGA") } else { vec!["-bios".into(), arm_firmware().into()] });
        }
        argv
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::NodeSpec;

    #[test]
    fn a_sealed_group_has_no_way_out_and_opens_only_loopback_ports() {
        let nodes = vec![
            NodeSpec::new("built", Origin::BuiltDisk("/a cache".into())),
            NodeSpec::new("cloud", Origin::CloudImage("/x.img".into())),
        ];
        let group = Group { id: "run-1".into(), is_open: false, nodes };
        let emulated = Machine { architecture: "x86_64".into(), accelerator: None };
        let native = Machine { architecture: "aarch64".into(), accelerator: Some("hvf") };
        let lines = [emulated.hub(&group), native.guest(&group, 0), emulated.guest(&group, 1)];
        insta::assert_snapshot!(lines.map(crate::shell::join).join("\n\n").replace(" -", "\n  -"));
    }
}
