//! An agent's units, configuration and logs, as its installed packages show them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use crate::platform::facts::{Subject, unit_name};
use crate::platform::machine::{Activity, Files, Kind, Machine};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Layout {
    /// Those that should keep running, with the main one first.
    pub(crate) services: Vec<String>,
    pub(crate) config: Vec<String>,
    pub(crate) logs: Vec<String>,
}

impl Layout {
    /// What `named` gives stands. Only with `reads_files` are configuration and logs looked for.
    pub(crate) fn read(named: &Subject, reads_files: bool, machine: &Machine, activity: &Activity) -> Self {
        let services = services(named, machine, activity);
        let or_else = |given: &[String], found: &dyn Fn() -> Vec<String>| {
            if given.is_empty() && reads_files { found() } else { given.into() }
        };
        Self {
            config: or_else(&named.config, &|| config(&machine.files, &named.packages)),
            logs: or_else(&named.logs, &|| logs(machine, activity, &named.packages, &services)),
            services,
        }
    }

    pub(crate) fn apply_to(&self, subject: Subject) -> Subject {
        let (service, siblings) =
            self.services.split_first().map(|(main, others)| (main.clone(), others.into())).unwrap_or_default();
        Subject { service, siblings, config: self.config.clone(), logs: self.logs.clone(), ..subject }
    }
}

/// The units that these packages ship, and the instances of their templates.
pub(crate) fn units_of(machine: &Machine, packages: &[String]) -> Vec<String> {
    let name = |path: &str| match path.rsplit_once('/')? {
        (folder, name) if folder.ends_with("/systemd/system") => Some(name.to_owned()),
        ("/etc/init.d" | "/etc/rc.d/init.d", name) => Some(unit_name(name)),
        _ => None,
    };
    let shipped: IndexSet<_> = machine.files.of_packages(packages).filter_map(name).collect();
    let template = |unit: &str| Some(format!("{}@.{}", unit.split_once('@')?.0, unit.rsplit_once('.')?.1));
    let is_own = |unit: &&String| shipped.contains(&template(unit).unwrap_or(unit.to_string()));
    machine.units.keys().filter(is_own).cloned().collect()
}

fn services(named: &Subject, machine: &Machine, activity: &Activity) -> Vec<String> {
    let (shipped, package) = (units_of(machine, &named.packages), named.packages.first().map_or("", String::as_str));
    let runs = |name: &&String| machine.units[*name].is_daemon && !machine.units[*name].is_on_demand;
    let running = shipped.iter().filter(runs).cloned();
    if !named.service.is_empty() {
        let real_name = |name: String| {
            machine.units.iter().find(|(_, unit)| unit.aliases.contains(&name)).map_or(name, |(real, _)| real.clone())
        };
        return Vec::from_iter(named.units().into_iter().map(real_name).chain(running).collect::<IndexSet<_>>());
    }
    // A package may leave the unit that runs its program to another package.
    let runs_own_program = |name: &&String| {
        let main = activity.tasks.get(&machine.units[*name].main_pid);
        main.is_some_and(|task| machine.files.of_packages(&named.packages).any(|path| path == task.program))
    };
    let mut found: Vec<_> = running.collect();
    if found.is_empty() {
        found.extend(machine.units.keys().filter(runs).filter(runs_own_program).cloned());
    }
    found.sort_by_key(|name| (!name.starts_with(package), name.len()));
    found
}

/// For packages whose install starts no service: those that could be started, with the likeliest main one first.
pub(crate) fn services_to_try(machine: &Machine, packages: &[String]) -> Vec<String> {
    let can_start = |name: &String| {
        let unit = &machine.units[name];
        name.ends_with(".service") && !name.contains("@.") && ["enabled", "disabled"].contains(&unit.enabled.as_str())
    };
    let mut names: Vec<_> = units_of(machine, packages).into_iter().filter(can_start).collect();
    names.sort_by_key(|name| (!name.starts_with(&packages[0]), name.len()));
    names
}

/// Each of the packages' files under /etc, or the highest folder above it that holds no other package's file.
fn config(files: &Files, packages: &[String]) -> Vec<String> {
    let others = files.shipped.iter().filter(|(name, _)| !packages.contains(name)).flat_map(|(_, paths)| paths);
    let shared: IndexSet<_> = others.filter(|path| path.starts_with("/etc/")).map(String::as_str).collect();
    // A folder of drop-ins, such as /etc/cron.d, is shared whether or not another package has used it yet.
    let is_own = |path: &&str| !(shared.contains(path) || path.ends_with(".d") && path.matches('/').count() == 2);
    let mut roots = Vec::<&str>::new();
    let own: BTreeSet<_> = files.of_packages(packages).filter(|path| path.starts_with("/etc/")).collect();
    for path in own.into_iter().filter(is_own) {
        if !roots.iter().any(|root| path.strip_prefix(root).is_some_and(|rest| rest.starts_with('/'))) {
            roots.push(path);
        }
    }
    let holds_a_file = |root: &&str| {
        files.below(root).map(|(_, entry)| entry).chain(files.entries.get(*root)).any(|entry| entry.kind == Kind::File)
    };
    roots.into_iter().filter(holds_a_file).map(Into::into).collect()
}

/// The files under /var/log that the services hold open, or that are named after them or their packages.
fn logs(machine: &Machine, activity: &Activity, packages: &[String], services: &[String]) -> Vec<String> {
    static NOT_A_LOG: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([.-]\d+|\.(gz|xz|bz2|zst|old)|/[bw]tmp|/lastlog)$").expect("a valid pattern"));
    let names: Vec<_> = packages.iter().chain(services).map(|name| name.trim_end_matches(".service")).collect();
    let is_own = |path: &String| {
        path["/var/log/".len()..].split(['/', '.']).next().is_some_and(|first| names.contains(&first))
            || activity.of_units(services).any(|(_, task)| task.open_files.contains(path))
    };
    let files = machine.files.below("/var/log").filter(|(_, entry)| entry.kind == Kind::File).map(|(path, _)| path);
    files.filter(|path| is_own(path) && !NOT_A_LOG.is_match(path)).cloned().collect()
}
