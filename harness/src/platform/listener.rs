//! A socket on which something waits for connections or datagrams.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Endpoint {
    Tcp(SocketAddr),
    Udp(SocketAddr),
    Unix(String),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Listener {
    pub(crate) endpoint: Endpoint,
    /// Its port is one that the system hands out to programs that ask for any.
    pub(crate) may_be_random: bool,
}

impl Endpoint {
    pub(crate) fn address(&self) -> Option<SocketAddr> {
        match self {
            Self::Tcp(address) | Self::Udp(address) => Some(*address),
            Self::Unix(_) => None,
        }
    }

    /// Such as `80/tcp`, or a socket's path.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Tcp(address) => format!("{}/tcp", address.port()),
            Self::Udp(address) => format!("{}/udp", address.port()),
            Self::Unix(path) => path.clone(),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address() {
            Some(address) => write!(f, "{} on {}", self.name(), address.ip()),
            None => f.write_str(&self.name()),
        }
    }
}

impl Listener {
    /// The same on another address. `None` if `change` gives none.
    pub(crate) fn moved(&self, change: impl Fn(IpAddr) -> Option<IpAddr>) -> Option<Self> {
        let moved = |address: &SocketAddr| Some(SocketAddr::new(change(address.ip())?, address.port()));
        let endpoint = match &self.endpoint {
            Endpoint::Tcp(address) => Endpoint::Tcp(moved(address)?),
            Endpoint::Udp(address) => Endpoint::Udp(moved(address)?),
            unix @ Endpoint::Unix(_) => unix.clone(),
        };
        Some(Self { endpoint, ..*self })
    }

    /// What is left of it on a machine that has IPv6 on its loopback alone.
    pub(crate) fn without_ipv6(&self) -> Option<Self> {
        self.moved(|ip| match ip {
            IpAddr::V6(_) if ip.is_unspecified() => Some(Ipv4Addr::UNSPECIFIED.into()),
            _ => Some(ip).filter(|ip| ip.is_ipv4() || ip.is_loopback()),
        })
    }

    /// On Windows and macOS, from an address as netstat or lsof prints it.
    pub(super) fn tcp(text: &str) -> Option<Self> {
        const FIRST_DYNAMIC_PORT: u16 = 49152;
        let (host, port) = text.rsplit_once(':')?;
        let host = if host == "*" { "::" } else { host.trim_matches(['[', ']']).split('%').next()? };
        let address = SocketAddr::new(host.parse().ok()?, port.parse().ok()?);
        Some(Self { endpoint: Endpoint::Tcp(address), may_be_random: address.port() >= FIRST_DYNAMIC_PORT })
    }
}
