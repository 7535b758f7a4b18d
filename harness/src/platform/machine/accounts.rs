//! Local users and groups.

use std::collections::{BTreeMap, BTreeSet};

use crate::platform::facts::{Probe, number};

#[derive(Debug, Clone, Default)]
pub(crate) struct Accounts {
    pub(crate) users: BTreeMap<String, User>,
    pub(crate) groups: BTreeMap<String, Group>,
}

#[derive(Debug, Clone)]
pub(crate) struct User {
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    pub(crate) home: String,
    pub(crate) shell: String,
}

#[derive(Debug, Clone)]
pub(crate) struct Group {
    pub(crate) gid: u32,
    pub(crate) members: BTreeSet<String>,
}

impl Accounts {
    /// From /etc/passwd and /etc/group.
    pub(crate) fn parse(users: &str, groups: &str) -> Probe<Self> {
        let mut accounts = Self::default();
        // A line that starts with a sign refers to NIS.
        let lines = users.lines().chain(groups.lines()).filter(|line| !line.starts_with(['+', '-', '#']));
        for line in lines {
            match line.split(':').collect::<Vec<_>>()[..] {
                [name, _, uid, gid, _, home, shell] => {
                    let user = User { uid: number(uid)?, gid: number(gid)?, home: home.into(), shell: shell.into() };
                    accounts.users.insert(name.into(), user);
                }
                [name, _, gid, members] => {
                    let members = members.split(',').filter(|name| !name.is_empty()).map(Into::into).collect();
                    accounts.groups.insert(name.into(), Group { gid: number(gid)?, members });
                }
                _ => {}
            }
        }
        if accounts.users.is_empty() { Err("the probe saw no user at all".into()) } else { Ok(accounts) }
    }

    /// The number, if it has no name.
    pub(crate) fn user_name(&self, uid: u32) -> String {
        self.users.iter().find(|(_, user)| user.uid == uid).map_or(uid.to_string(), |(name, _)| name.clone())
    }

    pub(crate) fn group_name(&self, gid: u32) -> String {
        self.groups.iter().find(|(_, group)| group.gid == gid).map_or(gid.to_string(), |(name, _)| name.clone())
    }
}
