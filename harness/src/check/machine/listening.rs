//! `listening`: the ports and sockets of the service.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use regex::Regex;

use super::{Changes, Rest};
use crate::platform::listener::{Endpoint, Listener};
use crate::platform::machine::Activity;
use crate::results::Verdict;
use crate::scenario::Allowed;

#[derive(Debug, Default)]
pub(crate) struct Listeners {
    /// The service's.
    pub(crate) own: BTreeSet<Listener>,
    /// Anyone's, since another process may take a port over.
    pub(crate) all: BTreeSet<Listener>,
}

impl Listeners {
    pub(crate) fn at_rest(rest: &Rest) -> Self {
        let of_anyone = |sample: &Activity| sample.tasks.values().flat_map(|task| task.listeners.clone()).collect();
        // systemd holds the ports of socket units, and has none of its own.
        let activated = rest.last().tasks.get(&1).into_iter().flat_map(|task| &task.listeners);
        let own = rest.last().of_units(&rest.units).flat_map(|(_, task)| &task.listeners);
        // A client that waits for a datagram looks like a server, except for its random port.
        let is_server = |it: &&Listener| !(it.may_be_random && matches!(it.endpoint, Endpoint::Udp(_)));
        let own = own.chain(activated.filter(|it| it.endpoint.address().is_some())).filter(is_server);
        Self { own: own.cloned().collect(), all: of_anyone(rest.last()) }
    }

    /// For a comparison of two nodes, each of which has addresses of its own.
    pub(super) fn on_any_node(self) -> Self {
        let general = |ip: IpAddr| match ip {
            _ if ip.is_loopback() || ip.is_unspecified() => Some(ip),
            IpAddr::V4(_) => Some(Ipv4Addr::new(192, 0, 2, 1).into()),
            IpAddr::V6(_) => Some(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1).into()),
        };
        let [own, all] = [self.own, self.all].map(|set| set.iter().filter_map(|it| it.moved(general)).collect());
        Self { own, all }
    }
}

/// Whether `new` takes every connection that `old` did.
fn covers(new: &Endpoint, old: &Endpoint) -> bool {
    new.name() == old.name()
        && new.address().zip(old.address()).is_none_or(|(new, old)| {
            new.ip() == old.ip() || new.ip().is_unspecified() && (new.is_ipv6() || old.is_ipv4())
        })
}

/// The same for all the endpoints that one line of a program makes, where each start chooses a new name or port.
fn form(listener: &Listener) -> String {
    static RANDOM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(@|/tmp/|/var/tmp/).*|[[:alnum:]]*\d[[:alnum:]]*").expect("a valid pattern"));
    match &listener.endpoint {
        Endpoint::Unix(path) => RANDOM.replace_all(path, "#").into(),
        Endpoint::Tcp(address) if listener.may_be_random => address.ip().to_string(),
        other => other.to_string(),
    }
}

pub(crate) fn compare(before: &Listeners, after: &Listeners) -> Changes {
    let mut changes = Changes::default();
    let mut added: Vec<_> = after.own.difference(&before.all).collect();
    let is_local = |it: &Listener| it.endpoint.address().is_some_and(|address| address.ip().is_loopback());
    for old in before.own.iter().filter(|old| !after.all.iter().any(|new| covers(&new.endpoint, &old.endpoint))) {
        if let Some(at) = added.iter().position(|new| form(new) == form(old)) {
            added.remove(at);
            continue;
        }
        let (name, mut what) = (old.endpoint.name(), String::from("no longer listens"));
        what.extend(old.endpoint.address().map(|address| format!(" on {}", address.ip())));
        let instead = added.extract_if(.., |new| new.endpoint.name() == name && is_local(new));
        what.extend(
            instead.filter_map(|new| new.endpoint.address()).map(|address| format!(", only on {}", address.ip())),
        );
        changes.problem("gone", &name, what);
    }
    for new in added {
        let name = new.endpoint.name();
        let earlier: Vec<_> = before.all.iter().filter(|old| old.endpoint.name() == name).collect();
        let on = new.endpoint.address().map(|address| format!("on {}", address.ip())).unwrap_or_default();
        match !earlier.is_empty() && earlier.into_iter().all(is_local) && !is_local(new) {
            true => changes.problem("exposed", &name, format!("listened on loopback alone, and now listens {on}")),
            false => changes.notice("new ports and sockets", &name, on),
        }
    }
    changes
}

pub(in crate::check) fn judge(before: &Listeners, after: &Listeners, allowed: &Allowed) -> Verdict {
    let observed = match before.own.iter().map(|it| it.endpoint.to_string()).collect::<Vec<_>>() {
        none if none.is_empty() => "it listened on nothing".into(),
        all => all.join(", "),
    };
    let expected = "the service listens where it did, and nothing that was local is open to the network";
    compare(before, after).without(allowed).verdict(expected, observed, Vec::new())
}
