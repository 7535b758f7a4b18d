//! The backends by name, and what each can do. Planning reads this and starts nothing.

use std::fmt;

use crate::yaml::decode_variants;

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter, strum::IntoStaticStr, strum::Display,
)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Kind {
    #[default]
    Docker,
    Qemu,
    Vagrant,
    Ssh,
    Local,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ability {
    Reboot,
    PowerOff,
    Snapshot,
    /// Between two of its own nodes.
    CutLink,
    PublishPorts,
    LimitMemory,
}

impl Kind {
    pub(crate) fn can(self, ability: Ability) -> bool {
        match ability {
            Ability::Reboot => self.is_virtual() || self == Self::Ssh,
            Ability::PowerOff | Ability::Snapshot => self.is_virtual(),
            Ability::CutLink => matches!(self, Self::Docker | Self::Qemu),
            Ability::PublishPorts | Ability::LimitMemory => !self.is_borrowed(),
        }
    }

    pub(crate) fn is_virtual(self) -> bool {
        matches!(self, Self::Qemu | Self::Vagrant)
    }

    /// Its machines are the user's: the harness neither makes nor destroys them.
    pub(crate) fn is_borrowed(self) -> bool {
        matches!(self, Self::Ssh | Self::Local)
    }
}

decode_variants!(Kind, "backend");

impl fmt::Display for Ability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reboot => "a reboot",
            Self::PowerOff => "a power cut",
            Self::Snapshot => "a snapshot",
            Self::CutLink => "a cut link",
            Self::PublishPorts => "`ports`",
            Self::LimitMemory => "`memory`",
        })
    }
}
