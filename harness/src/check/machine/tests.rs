//! Small machines on which one thing changes: the faults, and the noise that looks like them.

use std::collections::HashSet;

use super::listening::Listeners;
use super::*;
use crate::platform::listener::{Endpoint, Listener};
use crate::platform::machine::{Accounts, Activity, Digest, Entry, Extent, Kind, Machine, Task, Unit};
use crate::results::Verdict;
use crate::scenario::Allowed;

const SERVICE: u32 = 900;
/// Times at which the old service ran, the package's scripts did, and the new service ran.
const BY_OLD: f64 = 150.0;
const BY_SCRIPT: f64 = 205.0;
const BY_NEW: f64 = 250.0;

/// Installed at `start`, its service running 10 s later, and surveyed 99 s later.
fn whole(start: f64) -> Whole {
    let task = Task {
        unit: "agent.service".into(),
        started: start + 10.0,
        uid: SERVICE,
        groups: [SERVICE, 4].into(),
        memory: 40 << 20,
        ..Task::default()
    };
    let sample = |sampled| Activity { sampled, tasks: [(start as u32, task.clone())].into(), ..Activity::default() };
    let accounts = Accounts::parse("root:x:0:0::/:/s\nagent:x:900:900::/:/s", "root:x:0:\nadm:x:4:agent\nagent:x:900:");
    let machine = Machine {
        surveyed: start + 99.0,
        packages_changed: start + 11.0,
        accounts: accounts.unwrap(),
        ..Machine::default()
    };
    let rest = Rest { samples: vec![sample(start + 90.0), sample(start + 92.0)], units: vec!["agent.service".into()] };
    Whole::new(machine, rest, Default::default(), 0)
}

pub(in crate::check) fn before() -> Whole {
    whole(100.0)
}

pub(in crate::check) fn after() -> Whole {
    whole(200.0)
}

/// Writes a file of the service's, with checksums that stand for its text, and touches its folder.
fn write<'a>(whole: &'a mut Whole, path: &str, text: &str, modified: f64) -> &'a mut Entry {
    let size = text.len() as u64;
    for (extent, part) in
        (1..=text.len()).map(|end| (Extent::Start(end as u64), &text[..end])).chain([(Extent::Whole, text)])
    {
        whole.digests.insert((path.into(), extent), Digest { sum: part.into(), size });
    }
    touch_folder(whole, path.rsplit_once('/').unwrap().0, modified);
    let entry = Entry { uid: SERVICE, gid: SERVICE, mode: 0o644, size, modified, ..Entry::default() };
    whole.machine.files.entries.entry(path.into()).insert_entry(entry).into_mut()
}

fn touch_folder(whole: &mut Whole, path: &str, modified: f64) {
    let entry = Entry { kind: Kind::Folder, uid: SERVICE, gid: SERVICE, mode: 0o755, modified, ..Entry::default() };
    whole.machine.files.entries.insert(path.into(), entry);
}

/// Each problem's kind and subject, and then each notice.
fn said(verdict: Verdict) -> String {
    let problems = verdict.problems.iter().map(|problem| format!("{} {}", problem.kind, problem.subject));
    problems.chain(verdict.notices.clone()).collect::<Vec<_>>().join("; ")
}

fn changed(change: impl FnOnce(&mut Whole, &mut Whole)) -> (Whole, Whole) {
    let (mut old, mut new) = (before(), after());
    change(&mut old, &mut new);
    (old, new)
}

fn files(change: impl FnOnce(&mut Whole, &mut Whole)) -> String {
    let (mut old, new) = changed(change);
    let at_rest = old.digests.clone();
    own_files::attribute(&mut old, &at_rest, None);
    said(files_kept::judge(&old, &new, &HashSet::new(), &Allowed::default()))
}

#[test]
fn a_file_that_a_script_removed_is_gone_and_one_that_the_service_tidied_away_is_not() {
    let removed = |path: &'static str, when| {
        files(|old, new| {
            write(old, path, "text", BY_OLD);
            touch_folder(new, "/srv", when);
        })
    };
    assert_eq!([removed("/srv/job", BY_SCRIPT), removed("/srv/job", BY_NEW)], ["gone /srv/job", ""]);
    assert_eq!([removed("/srv/host.key", BY_NEW), removed("/srv/a.pid", BY_SCRIPT)], ["gone /srv/host.key", ""]);
}

#[test]
fn a_service_that_was_stopped_may_remove_what_it_left_for_its_next_start() {
    let removed = |uid, when| {
        files(|old, new| {
            old.rest.samples.iter_mut().for_each(|sample| sample.tasks.clear());
            write(old, "/var/lib/agent/statistics", "text", BY_OLD).uid = uid;
            touch_folder(new, "/var/lib/agent", when);
        })
    };
    assert_eq!(removed(SERVICE, BY_NEW), "");
    assert_eq!([removed(SERVICE, BY_SCRIPT), removed(0, BY_NEW)], ["gone /var/lib/agent/statistics"; 2]);
}

#[test]
fn a_link_to_a_nodes_own_file_may_have_another_name_after_a_fresh_install() {
    let compared = |target: &str| {
        let (mut upgraded, mut fresh) = (after(), after());
        for (whole, name, target) in
            [(&mut upgraded, "/etc/certs/1a.0", target), (&mut fresh, "/etc/certs/2b.0", "own.pem")]
        {
            write(whole, "/etc/certs/own.pem", "text", BY_SCRIPT);
            let link = write(whole, name, "", BY_SCRIPT);
            (link.kind, link.target) = (Kind::Link, target.into());
        }
        said(fresh::judge(&upgraded, &fresh, &[], &Default::default()))
    };
    assert_eq!([compared("own.pem"), compared("other.pem")], ["", "missing /etc/certs/2b.0"]);
}

#[test]
fn a_service_may_rewrite_its_state_and_may_not_empty_it_or_replace_its_key() {
    let rewritten = |path: &'static str, text: &'static str| {
        files(|old, new| {
            write(old, path, "first", BY_OLD);
            write(new, path, text, BY_NEW);
        })
    };
    assert_eq!([rewritten("/srv/state", "other"), rewritten("/srv/state", "")], ["", "emptied /srv/state"]);
    assert_eq!([rewritten("/srv/key", "first"), rewritten("/srv/key", "other")], ["", "reset /srv/key"]);
}

#[test]
fn of_the_files_that_the_new_service_makes_only_a_key_is_a_notice() {
    let made = |path: &'static str| files(|_, new| _ = write(new, path, "text", BY_NEW));
    assert_eq!(
        [made("/srv/job"), made("/srv/node.key")],
        ["", "new files that look like keys or ids (1): /srv/node.key"]
    );
}

#[test]
fn an_edit_may_be_added_to_and_may_not_be_overwritten() {
    let edited = |text: &'static str| {
        files(|old, new| {
            write(old, "/etc/site", "ours", BY_OLD);
            write(new, "/etc/site", text, BY_SCRIPT);
        })
    };
    assert_eq!([edited("ours, and more"), edited("default")], ["", "reset /etc/site"]);
}

#[test]
fn state_that_the_service_left_behind_is_abandoned_unless_it_was_carried_over() {
    let moved = |text: &'static str| {
        files(|old, new| {
            write(old, "/srv/1/events", "one two three", BY_OLD);
            write(new, "/srv/1/events", "one two three", BY_OLD);
            write(new, "/srv/2/events", text, BY_NEW);
        })
    };
    assert_eq!([moved("four"), moved("one two three four")], ["abandoned /srv/1/events", ""]);
}

#[test]
fn a_file_that_only_grew_at_rest_must_keep_its_first_records() {
    let continued = |text: &'static str| {
        let (mut old, new) = changed(|old, new| {
            write(old, "/srv/events", "1 2", BY_OLD);
            write(new, "/srv/events", text, BY_NEW);
        });
        let mut later = before();
        write(&mut later, "/srv/events", "1 2 3", BY_OLD);
        own_files::attribute(&mut old, &later.digests, None);
        said(files_kept::judge(&old, &new, &HashSet::new(), &Allowed::default()))
    };
    assert_eq!([continued("1 2 3 4"), continued("4 5 6 7")], ["", "reset /srv/events"]);
}

#[test]
fn a_new_group_fails_unless_the_old_one_had_no_rights_or_belongs_to_an_idle_account() {
    let taken_from = |gid, mode| {
        let found = files(|old, new| {
            for (whole, gid) in [(old, gid), (new, 0)] {
                let users = "root:x:0:0::/:/s\nagent:x:900:900::/:/bin/false\nidle:x:901:901::/:/bin/false";
                whole.machine.accounts = Accounts::parse(users, "logs:x:5:\nagent:x:900:\nidle:x:901:").unwrap();
                let file = write(whole, "/srv/a", "text", 1.0);
                (file.uid, file.gid, file.mode) = (0, gid, mode);
            }
        });
        found.split(' ').next().unwrap().to_owned()
    };
    assert_eq!([taken_from(SERVICE, 0o640), taken_from(5, 0o640), taken_from(SERVICE, 0o664)], ["owner"; 3]);
    assert_eq!([taken_from(901, 0o640), taken_from(SERVICE, 0o600), taken_from(SERVICE, 0o644)], ["files"; 3]);
}

#[test]
fn a_file_may_go_from_an_idle_account_to_root_only_if_the_service_runs_as_root() {
    let under = |service, owner| {
        let found = files(|old, new| {
            for (whole, uid) in [(old, owner), (new, 0)] {
                let users = "root:x:0:0::/:/s\nidle:x:901:901::/:/bin/false\nperson:x:1000:1000::/:/bin/sh";
                whole.machine.accounts = Accounts::parse(users, "idle:x:901:\nperson:x:1000:").unwrap();
                tasks(whole).for_each(|task| task.uid = service);
                write(whole, "/srv/a", "text", 1.0).uid = uid;
            }
        });
        found.split(' ').next().unwrap().to_owned()
    };
    assert_eq!([under(0, 901), under(0, 1000), under(SERVICE, 901)], ["files", "owner", "owner"]);
}

#[test]
fn checksums_are_bounded_with_keys_first_and_the_verdict_says_so() {
    let mut old = before();
    write(&mut old, "/srv/key", "k", 1.0);
    (0..2100).for_each(|number| _ = write(&mut old, &format!("/srv/{number}"), "x", BY_OLD));
    let wanted = own_files::to_hash_before(&old.machine);
    assert_eq!((wanted.whole.len(), &*wanted.whole[0].0, wanted.left_out), (2000, "/srv/key", 101));
    old.unhashed = wanted.left_out;
    assert!(
        files_kept::judge(&old, &old, &HashSet::new(), &Allowed::default()).text().contains("101 were past the bounds")
    );
}

fn tasks(whole: &mut Whole) -> impl Iterator<Item = &mut Task> {
    whole.rest.samples.iter_mut().flat_map(|sample| sample.tasks.values_mut())
}

#[test]
fn a_service_keeps_its_user_groups_and_capabilities() {
    let with = |change: fn(&mut Task)| {
        let (old, new) = changed(|_, new| tasks(new).for_each(change));
        said(privileges::judge(&old, &new, &Allowed::default()))
    };
    assert_eq!(
        [with(|it| it.uid = 0), with(|it| it.groups.clear())],
        ["user agent.service", "group agent.service; group agent.service"]
    );
    assert_eq!(with(|it| it.capabilities = 1 << 13), "capabilities that were gained (1): agent.service cap_net_raw");
}

#[test]
fn a_file_may_be_closed_and_not_opened_and_accounts_keep_their_numbers() {
    let with_mode = |from, to| {
        let (old, new) =
            changed(|old, new| (write(old, "/a", "", 0.0).mode, write(new, "/a", "", 0.0).mode) = (from, to));
        said(privileges::judge(&old, &new, &Allowed::default()))
    };
    assert_eq!([with_mode(0o644, 0o600), with_mode(0o644, 0o755)], ["", ""]);
    assert_eq!([with_mode(0o600, 0o604), with_mode(0o600, 0o640), with_mode(0o755, 0o4755)], ["opened /a"; 3]);
    let accounts = Accounts::parse("root:x:0:0::/:/s\nagent:x:901:900::/:/s", "root:x:0:\nagent:x:900:").unwrap();
    let (old, new) = changed(|_, new| new.machine.accounts = accounts);
    assert_eq!(said(privileges::judge(&old, &new, &Allowed::default())), "renumbered agent; gone adm");
}

#[test]
fn a_port_may_widen_unless_it_was_local_and_a_random_one_may_change() {
    let listeners = |text: &str| {
        let endpoint = text.parse().map_or(Endpoint::Unix(text.into()), Endpoint::Tcp);
        let listener = Listener { may_be_random: endpoint.address().is_some_and(|it| it.port() > 40000), endpoint };
        Listeners { own: [listener.clone()].into(), all: [listener].into() }
    };
    let moved = |old, new| said(listening::judge(&listeners(old), &listeners(new), &Allowed::default()));
    assert_eq!(
        [moved("0.0.0.0:80", "127.0.0.1:80"), moved("127.0.0.1:80", "[::]:80")],
        ["gone 80/tcp", "exposed 80/tcp"]
    );
    assert_eq!([moved("127.0.0.1:50001", "127.0.0.1:50002"), moved("/run/a.17.sock", "/run/a.92.sock")], ["", ""]);
    assert_eq!(moved("0.0.0.0:80", "[::]:80"), "new ports and sockets (1): 80/tcp on ::");
    assert_eq!(moved("/run/a.sock", "/run/b.sock"), "gone /run/a.sock; new ports and sockets (1): /run/b.sock");

    let differ =
        |old, new| listening::compare(&listeners(old).on_any_node(), &listeners(new).on_any_node()).has("gone");
    assert!(!differ("10.0.0.2:53", "10.0.1.7:53") && !differ("[fe80::2]:53", "[fe80::7]:53"));
    assert!(differ("10.0.0.2:53", "127.0.0.1:53") && differ("0.0.0.0:53", "10.0.1.7:53"));

    let left = |text| listeners(text).own.first().unwrap().without_ipv6().map(|it| it.endpoint.to_string());
    let left = ["[::]:80", "[::1]:80", "[fe80::2]:80", "10.0.0.2:80"].map(|text| left(text).unwrap_or_default());
    assert_eq!(left, ["80/tcp on 0.0.0.0", "80/tcp on ::1", "", "80/tcp on 10.0.0.2"]);
}

#[test]
fn a_rise_needs_a_factor_and_an_amount_and_must_last() {
    let with_memory = |from: u64, to: [u64; 3]| {
        let (old, new) = changed(|old, new| {
            tasks(old).for_each(|task| task.memory = from << 20);
            new.rest.samples.push(Activity { sampled: 299.0, ..new.rest.last().clone() });
            tasks(new).zip(to).for_each(|(task, to)| task.memory = to << 20);
        });
        said(resources::judge(&old.rest, &new.rest, &Allowed::default()))
    };
    assert_eq!([with_memory(40, [90; 3]), with_memory(1, [9; 3]), with_memory(900, [990; 3])], ["rose memory", "", ""]);
    assert_eq!(with_memory(40, [200, 200, 41]), "");
    assert!(with_memory(40, [60; 3]).ends_with("uses more (1): memory rose from 40 to 60 MiB"));
}

#[test]
fn another_unit_stays_as_it_was_unless_it_runs_on_demand_or_a_boot_explains_it() {
    let unit = |text: &str| {
        let (active, enabled) = text.split_once(' ')?;
        Some(Unit {
            active: active.into(),
            enabled: enabled.into(),
            is_on_demand: enabled == "static",
            ..Unit::default()
        })
    };
    let harm = |old, new, has_booted| {
        other_services::harm(unit(old).as_ref(), unit(new).as_ref(), has_booted).map_or("", |(kind, _)| kind)
    };
    assert_eq!(harm("active enabled", "inactive enabled", false), "state");
    assert_eq!(harm("inactive enabled", "inactive disabled", false), "enablement");
    assert_eq!([harm("active enabled", "", false), harm("", "failed enabled", false)], ["gone", "failed"]);
    assert_eq!(
        [harm("active static", "inactive static", false), harm("active disabled", "inactive disabled", true)],
        ["", ""]
    );
    assert_eq!(harm("failed enabled", "failed enabled", false), "");
}
