//! The ways by which an upgrade reaches a node.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Call, Definition};
use crate::cache;
use crate::platform::Installation;
use crate::platform::Manager;
use crate::template::{Template, Variables};
use crate::transport::Upload;
use crate::yaml::{self, InputError, Located, Node, record};

/// The package manager over the harness's channel. Every agent has it.
const SHELL: &str = "shell";

record! {
    struct Via | name {
        /// The via's name, in cell ids and reports.
        name: Located<String>,
        /// A function to call through the agent's channel.
        call: Option<String>,
        /// The call's positional arguments.
        args: Option<Template<Vec<Value>>>,
        /// The call's named arguments.
        kwargs: Option<Template<IndexMap<String, Value>>>,
        /// A state file to apply through the channel: its path, or its text on several lines.
        sls: Option<Template<String>>,
        /// A program and its arguments, run on the node over the harness's channel.
        run: Option<Template<Vec<String>>>,
        /// Another node, on which `run` runs once for all the nodes that are upgraded together.
        node: Option<Located<String>>,
        /// Files that are written first: on the controller for a `call`, and for a `run` on the node where that runs.
        files: Option<Template<Vec<File>>>,
    }
}

record! {
    struct File {
        /// The file's full path.
        path: String,
        /// The file's text.
        content: String,
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Route {
    /// `files` go to the controller first.
    Channel {
        call: Call,
        files: Vec<Upload>,
    },
    /// And these to the node.
    Local {
        argv: Vec<String>,
        files: Vec<Upload>,
    },
    /// And these to the node of this name, where the command runs.
    Elsewhere {
        node: Located<String>,
        argv: Vec<String>,
        files: Vec<Upload>,
    },
    Shell,
}

impl Via {
    pub(crate) fn named(name: Located<String>) -> Self {
        Self { name, call: None, args: None, kwargs: None, sls: None, run: None, node: None, files: None }
    }

    pub(crate) fn shell(place: &yaml::Place) -> Self {
        Self::named(place.holds(SHELL.into()))
    }
}

/// What a `via` can read. `nodes` has the names of all that are upgraded together.
pub(crate) fn upgrade_variables(
    node_id: &str,
    nodes: &[&str],
    [from, to]: [&str; 2],
    installation: &Installation,
) -> Variables {
    let pins = &installation.pins;
    Variables::default()
        .with("node.id", node_id)
        .with("upgrade.from", from)
        .with("upgrade.to", to)
        .with("upgrade.nodes", nodes.join(","))
        .with("upgrade.url", super::release_url())
        .with("upgrade.package_version", pins.first().map(|(_, version)| version.as_str()))
        .with("upgrade.packages", pins.iter().map(|(name, _)| name.as_str()).collect::<Value>())
        .with("upgrade.pins", pins.iter().map(|(name, version)| json!({name: version})).collect::<Value>())
        .with("upgrade.package", pins.first().map(|(name, _)| name.as_str()))
        .with("upgrade.file", installation.file.as_str())
        .with("upgrade.installer", installation.recorder())
        .with("upgrade.arguments", installation.arguments_line())
        .with("upgrade.command", installation.line())
}

impl Definition {
    pub(crate) fn default_via(&self) -> &str {
        self.via.first().map_or(SHELL, |via| &via.name)
    }

    pub(crate) fn via_for_new_system(&self) -> &str {
        self.os_via.as_ref().map_or(SHELL, |name| name)
    }

    /// Finds now the mistakes that [`Self::route`] would meet in the middle of a run.
    pub(crate) fn check_via(&self, via: &Via) -> Result<Route, InputError> {
        let pins = vec![("package".into(), "2".into())];
        let installation = Installation {
            installer: Manager::Apt.installer(),
            pins,
            file: "file".into(),
            arguments: Vec::new(),
            own: None,
        };
        self.route(via, &upgrade_variables("id", &["node"], ["1", "2"], &installation))
    }

    pub(crate) fn route(&self, via: &Via, variables: &Variables) -> Result<Route, InputError> {
        let place = &via.name.place;
        if via.call.is_none() && (via.args.is_some() || via.kwargs.is_some()) {
            return Err(place.error("this via has arguments and no `call`").help("add `call:`"));
        }
        if via.node.is_some() && via.run.is_none() {
            return Err(place.error("a via's `node` goes with `run`"));
        }
        let files = via.files.as_ref().map(|files| files.fill(variables)).transpose()?.unwrap_or_default();
        let mut files: Vec<_> = files.into_iter().map(|file| Upload::bytes(file.path, file.content)).collect();
        match (&via.call, &via.sls, &via.run) {
            (Some(call), None, None) => {
                let args = via.args.as_ref().map(|args| args.fill(variables)).transpose()?.unwrap_or_default();
                let kwargs = via.kwargs.as_ref().map(|kwargs| kwargs.fill(variables)).transpose()?.unwrap_or_default();
                Ok(Route::Channel { call: Call { call: call.clone(), args, kwargs, target: None }, files })
            }
            (None, Some(sls), None) => {
                let state = self
                    .channel
                    .as_ref()
                    .and_then(|channel| channel.sls.as_ref())
                    .ok_or_else(|| place.error(format!("{} has no state files", self.name)).help("use `call`"))?;
                let mut text = sls.fill(variables)?;
                if !text.contains('\n') {
                    let file = yaml::read_text(&Node::text(&text, sls.0.place.clone()).decode()?)?;
                    text = variables.fill(&Node::text(&file, sls.0.place.clone()))?.decode()?;
                }
                let state =
                    state.fill(&Variables::default().with("sls.name", format!("harness_{}", cache::key([&text]))))?;
                files.push(Upload::bytes(state.path, text));
                Ok(Route::Channel { call: state.apply, files })
            }
            (None, None, Some(run)) => Ok(match via.node.clone() {
                Some(node) => Route::Elsewhere { node, argv: run.fill(variables)?, files },
                None => Route::Local { argv: run.fill(variables)?, files },
            }),
            (None, None, None) if via.name.value == SHELL => Ok(Route::Shell),
            (None, None, None) => {
                let complete = || {
                    self.via.iter().filter(|known| known.call.is_some() || known.sls.is_some() || known.run.is_some())
                };
                match complete().find(|known| known.name.value == via.name.value) {
                    Some(known) => self.route(known, variables),
                    None => {
                        Err(place.unknown("via", &via.name, complete().map(|known| known.name.as_str()).chain([SHELL])))
                    }
                }
            }
            _ => Err(place.error("a via takes only one of `call`, `sls` and `run`")),
        }
    }
}
