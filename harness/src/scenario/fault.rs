//! The `fault` action.

use std::fmt;
use std::time::Duration;

use serde_json::{Value, json};

use super::guest_file::GuestPath;
use crate::yaml::{self, Decode, InputError, Located, Node, decode_variants, record};

/// Short for `{cut: power}`.
const POWER_OFF: &str = "power-off";

#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub(crate) effect: Effect,
    pub(crate) at: Option<Phase>,
    /// After this long the fault is lifted.
    pub(crate) lasts: Option<Duration>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Effect {
    KillPackageManager,
    HoldLock,
    ReleaseLock,
    /// Without a folder, it is that of the agent's largest file.
    Fill {
        folder: Option<String>,
        free: String,
    },
    Unfill,
    CutLink,
    RestoreLink,
    CutPower,
    /// The server of releases closes the connection halfway through a file.
    CutDownload,
    Refuse(String),
    Unrefuse,
    Stop(String),
    Start(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Phase {
    /// Of an agent that installs itself. The others are the package manager's.
    Download,
    Unpack,
    Configure,
}

impl Phase {
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

decode_variants!(Phase, "phase");

record! {
    struct Written {
        /// `package-manager`: sends SIGKILL to it and its children.
        kill: Option<Located<String>>,
        /// `package-lock`: another process takes the package manager's lock.
        hold: Option<Located<String>>,
        /// A folder on the node, which is moved to a filesystem in memory that has no room left. `packages` stands
        /// for that of the agent's largest file.
        fill: Option<Node>,
        /// The room that `fill` leaves, such as 512K.
        free: Option<Located<String>>,
        /// `link`, `power` or `download`: what is cut.
        cut: Option<Located<String>>,
        /// A service to stop.
        stop: Option<String>,
        /// The end of a file's path. The controller denies that file to every agent.
        refuse: Option<String>,
        /// `link`, `package-lock`, `disk` or `files`: lifts the fault of that kind.
        restore: Option<Located<String>>,
        /// `download`, `unpack` or `configure`: the phase of the node's next upgrade in which the fault strikes.
        at: Option<Phase>,
        /// Lifts the fault after this long.
        r#for: Option<Duration>,
    }
}

impl Fault {
    pub(crate) fn needs_packages(&self) -> bool {
        matches!(self.effect, Effect::KillPackageManager | Effect::Fill { folder: None, .. })
            || self.at.is_some_and(|phase| phase != Phase::Download)
    }
}

impl Effect {
    pub(crate) fn is_on_controller(&self) -> bool {
        matches!(self, Self::Refuse(_) | Self::Unrefuse)
    }

    pub(crate) fn lifted_by(&self) -> Option<Self> {
        match self {
            Self::HoldLock => Some(Self::ReleaseLock),
            Self::Fill { .. } => Some(Self::Unfill),
            Self::CutLink => Some(Self::RestoreLink),
            Self::Refuse(_) => Some(Self::Unrefuse),
            Self::Stop(service) => Some(Self::Start(service.clone())),
            _ => None,
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::KillPackageManager => f.write_str("kill the package manager"),
            Self::HoldLock => f.write_str("hold the package lock"),
            Self::ReleaseLock => f.write_str("release the package lock"),
            Self::Fill { folder, .. } => write!(f, "fill {}", folder.as_deref().unwrap_or("the disk")),
            Self::Unfill => f.write_str("restore the disk"),
            Self::CutLink => f.write_str("cut the link"),
            Self::RestoreLink => f.write_str("restore the link"),
            Self::CutPower => f.write_str("cut the power"),
            Self::CutDownload => f.write_str("cut the download short"),
            Self::Refuse(file) => write!(f, "refuse {file}"),
            Self::Unrefuse => f.write_str("serve all files again"),
            Self::Stop(service) => write!(f, "stop {service}"),
            Self::Start(service) => write!(f, "start {service}"),
        }
    }
}

impl Decode for Fault {
    fn decode(node: &Node) -> Result<Self, InputError> {
        if let Some(word) = node.scalar() {
            let effect = yaml::keyword("fault", word, &[(POWER_OFF, Effect::CutPower)]);
            let help = "any other is a mapping, such as `{kill: package-manager, at: unpack}`";
            return Ok(Self {
                effect: effect.map_err(|problem| node.place.error(problem).help(help))?,
                at: None,
                lasts: None,
            });
        }
        let written: Written = node.decode()?;
        let target = |word: &Option<Located<String>>, targets: &[(&str, Effect)]| {
            word.as_ref()
                .map(|word| yaml::keyword("target", word, targets).map_err(|problem| word.place.error(problem)))
                .transpose()
        };
        let is_size = |text: &str| text.strip_suffix(['K', 'M', 'G']).unwrap_or(text).parse::<u32>().is_ok();
        if let Some(free) = written.free.as_ref().filter(|free| written.fill.is_none() || !is_size(free)) {
            return Err(free.place.error("`free` goes with `fill`, and is a size such as 512K or 20M"));
        }
        let folder = |node: &Node| match node.scalar() {
            Some("packages") => Ok(None),
            _ => node.decode().map(|GuestPath(path)| Some(path)),
        };
        let effects = [
            target(&written.kill, &[("package-manager", Effect::KillPackageManager)])?,
            target(&written.hold, &[("package-lock", Effect::HoldLock)])?,
            target(
                &written.cut,
                &[("link", Effect::CutLink), ("power", Effect::CutPower), ("download", Effect::CutDownload)],
            )?,
            target(
                &written.restore,
                &[
                    ("link", Effect::RestoreLink),
                    ("package-lock", Effect::ReleaseLock),
                    ("disk", Effect::Unfill),
                    ("files", Effect::Unrefuse),
                ],
            )?,
            written
                .fill
                .as_ref()
                .map(folder)
                .transpose()?
                .map(|folder| Effect::Fill { folder, free: written.free.map_or("0".into(), |free| free.value) }),
            written.refuse.map(Effect::Refuse),
            written.stop.map(Effect::Stop),
        ];
        let mut effects = effects.into_iter().flatten();
        let (Some(effect), None) = (effects.next(), effects.next()) else {
            return Err(node.place.error("a fault has exactly one of kill, hold, fill, cut, refuse, stop and restore"));
        };
        if effect == Effect::HoldLock && written.at.is_some() {
            return Err(node
                .place
                .error("during an upgrade the package manager holds its own lock")
                .help("remove `at`"));
        }
        if effect.is_on_controller() && written.at.is_some() {
            return Err(node
                .place
                .error("this fault is the controller's, and cannot be timed to an upgrade")
                .help("remove `at`"));
        }
        if written.r#for.is_some() && effect.lifted_by().is_none() {
            return Err(node.place.error(format!("nothing can lift \"{effect}\"")).help("remove `for`"));
        }
        let at = written.at.or((effect == Effect::CutDownload).then_some(Phase::Download));
        if effect == Effect::CutDownload && at != Some(Phase::Download) {
            return Err(node.place.error("a download can be cut only while it runs").help("remove `at`"));
        }
        Ok(Self { effect, at, lasts: written.r#for })
    }

    fn schema() -> Value {
        json!({"anyOf": [{"const": POWER_OFF}, Written::schema()]})
    }
}
