//! The machines that a user lends, under `hosts`.

use std::str::FromStr;

use crate::backend::Address;
use crate::location::Location;
use crate::yaml::{decode_from_str, record};

record! {
    struct Host | address {
        /// `[USER@]HOST[:PORT]`. The user is root, or may use sudo without a password.
        address: Destination,
        /// A private key. Default: those that ssh tries.
        identity: Option<Location>,
        /// The machine's public key, as `ssh-ed25519 AAAA…`. Default: the one in your known_hosts.
        host_key: Option<String>,
        /// A script in place of the scenario's own `reset`.
        reset: Option<String>,
    }
}

impl Host {
    /// The entry of `hosts` that stands for any node.
    pub(crate) const ANY: &str = "default";

    pub(crate) fn for_ssh(&self) -> Address {
        Address {
            destination: self.address.name.clone(),
            port: self.address.port,
            identity: self.identity.as_ref().map(|file| file.to_string().into()),
            host_key: self.host_key.clone(),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Destination {
    name: String,
    port: Option<u16>,
}

impl Destination {
    /// The same for every user of one machine.
    pub(crate) fn machine(&self) -> String {
        format!("{}:{}", self.name.rsplit('@').next().unwrap_or_default().to_lowercase(), self.port.unwrap_or(22))
    }
}

impl FromStr for Destination {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || format!("`{text}` is not an address, such as admin@host or admin@host:2222");
        let whole = text.trim_start_matches("ssh://");
        // An IPv6 address has colons of its own, and takes a port only in brackets.
        let (name, port) = match whole.rsplit_once(':') {
            Some((name, port)) if !name.contains(':') || name.ends_with(']') => {
                (name, Some(port.parse().map_err(|_| wrong())?))
            }
            _ => (whole, None),
        };
        if name.is_empty() || name.starts_with('-') || name.ends_with('@') || name.contains(char::is_whitespace) {
            return Err(wrong());
        }
        Ok(Self { name: name.replace(['[', ']'], ""), port })
    }
}

decode_from_str!(Destination);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_have_a_user_and_a_port_and_is_never_an_option() {
        let machine = |text: &str| text.parse::<Destination>().map(|it| it.machine()).ok();
        let texts = ["Box", "ssh://me@box:2222", "me@fe80::1", "[::1]:23", "-oProxyCommand=x", "box:ssh", "me@"];
        let wanted = [Some("box:22"), Some("box:2222"), Some("fe80::1:22"), Some("::1:23"), None, None, None];
        assert_eq!(texts.map(machine), wanted.map(|it| it.map(String::from)));
    }
}
