//! systemd's services, sockets, timers and path units.

use std::collections::{BTreeMap, HashMap};

use crate::platform::facts::{Probe, unreadable};

/// The settings that confine a service or limit what it may use.
const CONFINEMENT: &str = "NoNewPrivileges,ProtectSystem,ProtectHome,ProtectKernelTunables,ProtectKernelModules,\
    ProtectControlGroups,PrivateTmp,PrivateDevices,PrivateNetwork,PrivateUsers,ReadWritePaths,ReadOnlyPaths,\
    InaccessiblePaths,RestrictAddressFamilies,MemoryDenyWriteExecute,UMask,LimitNOFILE,LimitNOFILESoft,LimitNPROC,\
    LimitMEMLOCK,LimitCORE,MemoryMax,MemoryHigh,TasksMax,CPUQuotaPerSecUSec";

/// By their full names. Of one that is inactive, only `enabled` is known.
pub(crate) type Units = BTreeMap<String, Unit>;

#[derive(Debug, Clone, Default)]
pub(crate) struct Unit {
    /// In systemd's words, as is the next.
    pub(crate) active: String,
    pub(crate) enabled: String,
    /// It is a service that keeps a process running.
    pub(crate) is_daemon: bool,
    /// It is started when it is needed, and may end when it is idle.
    pub(crate) is_on_demand: bool,
    pub(crate) main_pid: u32,
    /// Changes with each start.
    pub(crate) invocation: String,
    pub(crate) aliases: Vec<String>,
    pub(crate) confinement: BTreeMap<String, String>,
}

impl Unit {
    pub(crate) fn is_active(&self) -> bool {
        ["active", "reloading"].contains(&self.active.as_str())
    }

    pub(crate) fn is_enabled(&self) -> bool {
        self.enabled.starts_with("enabled")
    }
}

pub(super) fn properties() -> String {
    let state = "Id,Names,ActiveState,SubState,UnitFileState,Type,MainPID,InvocationID,TriggeredBy,StopWhenUnneeded";
    format!("{state},{CONFINEMENT}")
}

/// From `systemctl list-unit-files` and `systemctl show`.
pub(super) fn parse(files: &str, loaded: &str) -> Probe<Units> {
    let mut units = Units::new();
    for line in files.lines() {
        let [name, state, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { return Err(unreadable(line)) };
        units.insert(name.into(), Unit { active: "inactive".into(), enabled: state.into(), ..Unit::default() });
    }
    for block in loaded.split("\n\n") {
        let values: HashMap<_, _> = block.lines().filter_map(|line| line.split_once('=')).collect();
        let value = |key| values.get(key).copied().unwrap_or_default();
        let name = *values.get("Id").ok_or_else(|| unreadable(block))?;
        let is_started_for_a_purpose = value("Type") == "dbus"
            || !value("TriggeredBy").is_empty()
            || value("StopWhenUnneeded") == "yes"
            || name.starts_with("user@");
        let unit = Unit {
            active: value("ActiveState").into(),
            enabled: value("UnitFileState").into(),
            is_daemon: name.ends_with(".service") && ["running", "reload"].contains(&value("SubState")),
            is_on_demand: is_started_for_a_purpose && value("UnitFileState") != "enabled",
            main_pid: value("MainPID").parse().unwrap_or_default(),
            invocation: value("InvocationID").into(),
            aliases: value("Names").split(' ').filter(|other| *other != name).map(Into::into).collect(),
            confinement: CONFINEMENT.split(',').map(|key| (key.into(), value(key).into())).collect(),
        };
        // An older systemd lists an alias as an enabled unit of its own.
        units.retain(|other, _| !unit.aliases.contains(other));
        units.insert(name.into(), unit);
    }
    // systemd-run gives such a name to a command that has none.
    units.retain(|name, unit| !name.starts_with("run-") && unit.enabled != "alias");
    Ok(units)
}
