//! Reads the kernel's tables of sockets.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use crate::platform::facts::{Probe, number, unreadable};
use crate::platform::listener::{Endpoint, Listener};

/// By inode. The text is the range of local ports, and then the tables of /proc/net, each line behind its file's name.
pub(super) fn parse(text: &str) -> Probe<HashMap<u64, Listener>> {
    const LISTENING: &str = "0A";
    const UNCONNECTED: &str = "07";
    const ACCEPTING: &str = "00010000";
    let (range, tables) = text.split_once('\n').ok_or_else(|| unreadable(text))?;
    let (low, high) = range.split_once('\t').ok_or_else(|| unreadable(range))?;
    let (local_ports, mut listeners) = (number::<u16>(low)?..=number(high)?, HashMap::new());
    for (table, line) in tables.lines().filter_map(|line| line.strip_prefix("/proc/net/")?.split_once(':')) {
        let address = |text| parse_address(text).ok_or_else(|| unreadable(line));
        let (endpoint, inode) = match (table.trim_end_matches('6'), &line.split_whitespace().collect::<Vec<_>>()[..]) {
            ("tcp", [_, local, _, LISTENING, _, _, _, _, _, inode, ..]) => (Endpoint::Tcp(address(local)?), *inode),
            ("udp", [_, local, _, UNCONNECTED, _, _, _, _, _, inode, ..]) => (Endpoint::Udp(address(local)?), *inode),
            ("unix", [_, _, _, ACCEPTING, _, _, inode, path @ ..]) => (Endpoint::Unix(path.join(" ")), *inode),
            _ => continue,
        };
        let may_be_random = endpoint.address().is_some_and(|address| local_ports.contains(&address.port()));
        listeners.insert(number(inode)?, Listener { endpoint, may_be_random });
    }
    Ok(listeners)
}

/// The kernel prints each 32 bits of an address as a number in its own byte order, which is little-endian on every
/// supported processor.
fn parse_address(text: &str) -> Option<SocketAddr> {
    let (address, port) = text.split_once(':')?;
    let mut bytes = hex::decode(address).ok()?;
    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    let address = <[u8; 4]>::try_from(&*bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(&*bytes).map(IpAddr::from));
    Some(SocketAddr::new(address.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sockets_that_listen_are_read_from_the_kernels_tables() {
        let rest = "00000000:00000000 00:00000000 00000000     0        0";
        let text = format!(
            "32768\t60999
/proc/net/tcp:  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
/proc/net/tcp:   0: 0100007F:0050 00000000:0000 0A {rest} 1 1 0 100 0 0 10 0
/proc/net/tcp:   1: 0100007F:0050 0100007F:9000 01 {rest} 2 1 0 100 0 0 10 0
/proc/net/udp6:  9: 00000000000000000000000001000000:9000 00000000000000000000000000000000:0000 07 {rest} 3 2 0 0
/proc/net/unix:0000000000000000: 00000002 00000000 00010000 0001 01     4 /run/a b.sock
/proc/net/unix:0000000000000000: 00000003 00000000 00000000 0001 03     5 /run/a b.sock"
        );
        let mut found: Vec<_> =
            parse(&text).unwrap().into_values().map(|it| format!("{} {}", it.endpoint, it.may_be_random)).collect();
        found.sort();
        assert_eq!(found, ["/run/a b.sock false", "36864/udp on ::1 true", "80/tcp on 127.0.0.1 false"]);
    }
}
