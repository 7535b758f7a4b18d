//! The arguments that say which cells are meant.

use crate::location::Location;
use crate::plan::{self, Cell, Combination, Plan, Releases, Setting};
use crate::scenario::Flag;
use crate::scenario::{self, Host, Scenario};
use crate::template::Template;
use crate::version::Wanted;
use crate::yaml::{self, InputError, Node, Place};

#[derive(clap::Args, Debug, Clone, Default)]
pub(super) struct Overrides {
    /// Replace an axis of the matrix; repeat it for several values
    #[arg(long = "set", value_name = "AXIS=VALUE")]
    pub(super) settings: Vec<String>,
    /// Where packages come from: official, source, a name under `sources`, or such as '{dir: dist}'
    #[arg(long, value_name = "SOURCE")]
    pub(super) packages: Option<String>,
    /// Add or replace an entry of `sources`, as in 'rc={dir: dist}'
    #[arg(long = "source", value_name = "NAME=SOURCE")]
    pub(super) sources: Vec<String>,
    /// What the agents run on: docker, qemu, vagrant, ssh or local
    #[arg(long)]
    pub(super) backend: Option<String>,
    /// A machine for the backend ssh, for one node or platform or for any
    #[arg(long = "host", value_name = "[NAME=][USER@]HOST[:PORT]")]
    pub(super) hosts: Vec<String>,
    /// A Vagrant box for a platform, such as one with Windows or macOS
    #[arg(long = "box", value_name = "PLATFORM=BOX")]
    pub(super) boxes: Vec<String>,
    /// A script that takes the agent off a borrowed machine that has it
    #[arg(long, value_name = "SCRIPT")]
    pub(super) reset: Option<String>,
    /// Let the backend local change this very machine, as root
    #[arg(long)]
    pub(super) allow_local: bool,
    /// Let `on_host` steps run on this machine, as you
    #[arg(long)]
    pub(super) allow_host_steps: bool,
    /// What a name such as `latest` or 3006.x stands for
    #[arg(long = "pin", value_name = "NAME=VERSION")]
    pub(super) pins: Vec<String>,
    /// Use only what is in the cache, and fail on anything else
    #[arg(long)]
    pub(super) offline: bool,
    /// Install every node anew, and take no snapshots
    #[arg(long)]
    pub(super) no_snapshots: bool,
    /// Leave out all that makes a container faster than a real machine, snapshots included
    #[arg(long)]
    pub(super) faithful: bool,
    /// Let a notice fail its check
    #[arg(long)]
    pub(super) strict: bool,
}

/// A scenario, and which of its cells are meant.
#[derive(clap::Args, Debug)]
pub(super) struct Target {
    /// A path, a name under ./scenarios, or a built-in name
    pub(super) scenario: String,
    /// Parts of cell ids, or globs on them; one that starts with ! excludes
    #[arg(value_name = "FILTER")]
    pub(super) filters: Vec<String>,
    #[command(flatten)]
    pub(super) overrides: Overrides,
}

impl Target {
    pub(super) fn load(&self) -> Result<Selection, InputError> {
        Selection::load(&self.scenario, &self.overrides)
    }
}

pub(super) struct Selection {
    pub(super) scenario: Scenario,
    settings: Vec<Setting>,
    argument: String,
    pub(super) overrides: Overrides,
}

/// A list or mapping is read as YAML. Anything else is text as typed, so `>=3006.20` needs no inner quotes.
pub(super) fn value(flag: &str, text: &str) -> Result<Node, InputError> {
    let node = if text.starts_with(['[', '{', '\'', '"']) {
        yaml::parse(flag, Location::Disk("argument".into()), text.into())?
    } else {
        Node::text(text, Place::argument(flag, text))
    };
    yaml::refuse_curly_quotes(&node).map(|()| node)
}

pub(super) fn pair(flag: &str, text: &str) -> Result<(String, Node), InputError> {
    let pair = text.split_once('=').map(|(name, text)| (name.trim(), text.trim())).filter(|(_, text)| !text.is_empty());
    let (name, text) = pair.ok_or_else(|| Place::argument(flag, text).error(format!("{flag} takes NAME=VALUE")))?;
    Ok((name.into(), value(flag, text)?))
}

impl Selection {
    pub(super) fn load(argument: &str, overrides: &Overrides) -> Result<Self, InputError> {
        Self::of(Scenario::load(&scenario::find(argument)?)?, argument, overrides)
    }

    pub(super) fn of(mut scenario: Scenario, argument: &str, overrides: &Overrides) -> Result<Self, InputError> {
        (scenario.is_faithful, scenario.usual_checks.is_strict) = (overrides.faithful, overrides.strict);
        let mut settings = Vec::new();
        for setting in &overrides.settings {
            let (axis, value) = pair("--set", setting)?;
            settings.push(Setting { axis, value });
        }
        for source in &overrides.sources {
            let (name, spec) = pair("--source", source)?;
            scenario.sources.insert(name, spec.decode()?);
        }
        for text in &overrides.pins {
            let (name, version) = pair("--pin", text)?;
            let name: Wanted = name.parse().map_err(|problem| version.place.error(problem))?;
            scenario.flags.push(Place::argument("--pin", text).holds(Flag::Pin(name.clone())));
            scenario.pins.push((name, version.decode()?));
        }
        for text in &overrides.boxes {
            let (platform, name) = pair("--box", text)?;
            scenario.flags.push(Place::argument("--box", text).holds(Flag::Box(platform.to_lowercase())));
            scenario.platforms.set_box(&name.place.holds(platform), &name.decode::<String>()?)?;
        }
        let mut moves_agents = false;
        for host in &overrides.hosts {
            let is_named = host.split_once('=').is_some_and(|(name, _)| !name.contains('{'));
            let (name, spec) =
                if is_named { pair("--host", host)? } else { (Host::ANY.into(), value("--host", host)?) };
            // One for Windows or macOS leaves the other platforms in their containers.
            moves_agents |= scenario
                .platforms
                .find(&spec.place.holds(name.clone()))
                .ok()
                .is_none_or(|platform| platform.has_image());
            let decoded: Host = spec.decode()?;
            scenario.flags.push(Place::argument("--host", host).holds(Flag::Host(decoded.address.machine())));
            scenario.hosts.insert(name, decoded);
        }
        // Where the key is also an axis, the flag replaces that too.
        let mut replace = |key: &str, text: &str| {
            let value = value(&format!("--{key}"), text)?;
            if scenario.file.matrix.as_ref().is_some_and(|matrix| matrix.axes.contains_key(key)) {
                settings.push(Setting { axis: key.into(), value: value.clone() });
            }
            Ok::<_, InputError>(value)
        };
        if let Some(packages) = &overrides.packages {
            scenario.file.packages = Some(Template::new(replace("packages", packages)?));
        }
        let implied = (moves_agents && scenario.file.backend.is_none()).then_some("ssh");
        if let Some(backend) = overrides.backend.as_deref().or(implied) {
            scenario.file.backend = Some(Template::new(replace("backend", backend)?));
        }
        if let Some(reset) = &overrides.reset {
            scenario.file.reset = Some(Template::new(Node::text(reset, Place::argument("--reset", reset))));
            scenario.hosts.values_mut().for_each(|host| host.reset = None);
        }
        for text in &overrides.sources {
            let place = Place::argument("--source", text);
            let source = scenario.named_source(&pair("--source", text)?.0, &place)?;
            scenario.flags.push(place.holds(Flag::Source(source)));
        }
        if let Some(packages) = overrides.packages.as_deref().map(|text| value("--packages", text)).transpose()?
            && let Ok(source) = packages.decode().and_then(|spec| scenario.source(&spec, &packages.place))
            && !overrides.packages.iter().any(|text| text.contains("${{"))
        {
            scenario.flags.push(packages.place.holds(Flag::Source(source)));
        }
        (scenario.allows_local, scenario.allows_host_steps) = (overrides.allow_local, overrides.allow_host_steps);
        Ok(Self { scenario, settings, argument: argument.into(), overrides: overrides.clone() })
    }

    pub(super) fn plan(&self, filters: &[String], releases: &Releases) -> Result<Plan, InputError> {
        plan::plan(&self.scenario, &self.settings, filters, releases)
    }

    /// As [`Self::plan`], without holding the cells.
    pub(super) fn each_cell(
        &self,
        filters: &[String],
        releases: &Releases,
        mut take: impl FnMut(Cell),
    ) -> Result<Plan, InputError> {
        plan::each_cell(&self.scenario, &self.settings, filters, releases, |_, cell| take(cell))
    }

    /// The matrix's own entry for a cell, or where a range has hidden or dropped it, one made of its `axes`.
    pub(super) fn combination(&self, id: &str, axes: &[(String, String)]) -> Result<Combination, InputError> {
        let cells = self.plan(&[], &Releases::default())?.cells;
        if let Some((combination, _)) = cells.into_iter().find(|(_, cell)| cell.id == id) {
            return Ok(combination);
        }
        let mut combination = Combination::default();
        axes.iter()
            .try_for_each(|(axis, label)| combination.set(axis, &Node::text(label, Place::argument(axis, label))))?;
        Ok(combination)
    }

    pub(super) fn nothing_matches(&self) -> String {
        format!("no cell matches; `harness list {}` shows their ids", crate::shell::quote(&self.argument))
    }

    /// The command that runs the cell alone, at the versions that it has now. `settings` replace any that name the
    /// same axis.
    pub(super) fn rerun(&self, settings: &[(&str, &str)], cell: &Cell) -> String {
        self.command(vec!["run".into(), self.argument.clone()], settings, cell)
    }

    /// The same for a verb and its first arguments.
    pub(super) fn command(&self, start: Vec<String>, settings: &[(&str, &str)], cell: &Cell) -> String {
        let is_replaced = |axis: &str| {
            settings.iter().any(|(new, _)| *new == axis || *new == "path" && ["from", "to"].contains(&axis))
                || axis == "via" && !cell.axes.contains_key("via")
        };
        let kept = self
            .overrides
            .settings
            .iter()
            .zip(&self.settings)
            .filter(|(_, old)| !is_replaced(&old.axis))
            .map(|(text, _)| text.clone());
        let mut words = [vec!["harness".into()], start].concat();
        words.extend(
            kept.chain(settings.iter().map(|(axis, value)| format!("{axis}={value}")))
                .flat_map(|setting| ["--set".into(), setting]),
        );
        // Without the --allow flags: a line that is pasted on another machine must not change that one.
        let Overrides { packages, sources, backend, hosts, boxes, reset, .. } = &self.overrides;
        let flags = [
            ("--packages", packages.as_slice()),
            ("--source", sources),
            ("--backend", backend.as_slice()),
            ("--host", hosts),
            ("--box", boxes),
            ("--reset", reset.as_slice()),
        ];
        for (flag, values) in flags {
            // The narrower matrix of this command may have no use for what other cells needed.
            let is_idle = |text: &&String| {
                self.scenario
                    .flags
                    .iter()
                    .any(|given| given.place.is_argument(flag, text) && !plan::is_heeded(given, cell))
            };
            words.extend(values.iter().filter(|text| !is_idle(text)).flat_map(|value| [flag.into(), value.clone()]));
        }
        words.extend(cell.pins().into_iter().flat_map(|pin| ["--pin".into(), pin]));
        words.extend(self.overrides.faithful.then(|| "--faithful".into()));
        words.extend(self.overrides.strict.then(|| "--strict".into()));
        words.push(cell.id.clone());
        crate::shell::join(words)
    }
}
