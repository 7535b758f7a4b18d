//! Trials: the circumstances in which `harness explore` tries a hop. Each is made of ordinary steps.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{CheckList, Step};
use crate::agent::{Definition, PackageNames, RoleName, Via};
use crate::location::Location;
use crate::template::Template;
use crate::yaml::{self, Decode, Errors, InputError, Located, Node, record};

record! {
    struct Trial {
        /// The circumstance, as reports describe it.
        description: Option<String>,
        /// `agent` or `controller`. Default: it is tried on each.
        role: Option<RoleName>,
        /// `true` if it is only for an agent with packages, and `false` if it is only for one that installs itself.
        packaged: Option<bool>,
        /// Steps that bring the circumstance about, on the old version. If one fails, the trial is skipped.
        before: Option<Template<Vec<Located<Step>>>>,
        /// Faults for the hop.
        during: Option<Template<Vec<Located<Step>>>>,
        /// The via to use in place of the scenario's, for a circumstance in which the agent could not upgrade itself.
        via: Option<Template<Via>>,
        /// Checks that the hop leaves to a later step, as in the step `upgrade`.
        defer: Option<CheckList>,
        /// Steps after the hop.
        after: Option<Template<Vec<Located<Step>>>>,
        /// Packages of the distribution that its steps install.
        serve: Option<PackageNames>,
        /// Gives the cell one more node, `fresh`, on which the target is the first install.
        fresh_node: bool,
        /// Says that it has only `after` steps, which leave the node as they found it, so other trials may use the same
        /// node.
        shared: bool,
        /// Says that its steps make no sense without the hop, so a failure is not compared with the old version alone.
        no_control: bool,
    }
}

/// By name. `None` is for one that is left out.
#[derive(Debug, Clone, Default)]
pub(crate) struct Trials(IndexMap<String, Option<Located<Trial>>>);

impl Trials {
    /// The hop with nothing added. Every other trial counts on it.
    pub(crate) const CLEAN: &str = "clean";
    /// Before the name of a trial on the controller.
    const ON_CONTROLLER: &str = "controller.";

    /// The built-in ones, with the definition's on top.
    pub(super) fn of(agent: &Definition) -> Result<Self, InputError> {
        let built_in: Self = yaml::load(&Location::builtin("guest/trials.yaml"))?.decode()?;
        built_in.under(&agent.trials.as_ref().map(Node::decode).transpose()?.unwrap_or_default())
    }

    pub(super) fn under(mut self, above: &Self) -> Result<Self, InputError> {
        if let Some((name, _)) =
            above.0.iter().find(|(name, trial)| trial.is_none() && !self.0.contains_key(Self::split(name).1))
        {
            return Err(InputError::new(format!("`trials` leaves out `{name}`, and there is no such trial"))
                .help(yaml::suggest(name, self.0.keys())));
        }
        if above.0.keys().any(|name| Self::split(name).1 == Self::CLEAN) {
            return Err(InputError::new("the trial `clean` cannot be changed").help("put its steps under `setup`"));
        }
        self.0.extend(above.0.clone());
        Ok(self)
    }

    /// Without those that are for the other kind of agent.
    pub(super) fn fit_for(mut self, agent: &Definition) -> Self {
        for trial in self.0.values_mut() {
            trial.take_if(|trial| trial.packaged == Some(agent.agent.installs_itself()));
        }
        self
    }

    /// The role that a name is for, and the name without it.
    pub(crate) fn split(name: &str) -> (RoleName, &str) {
        name.strip_prefix(Self::ON_CONTROLLER).map_or((RoleName::Agent, name), |rest| (RoleName::Controller, rest))
    }

    pub(crate) fn name_for(role: RoleName, name: &str) -> String {
        format!("{}{name}", if role == RoleName::Controller { Self::ON_CONTROLLER } else { "" })
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Located<Trial>> {
        let (role, plain) = Self::split(name);
        self.0.get(name).or(self.0.get(plain))?.as_ref().filter(|trial| trial.role.is_none_or(|only| only == role))
    }

    /// The agent's, and then the controller's.
    pub(crate) fn names(&self) -> impl Iterator<Item = String> {
        let of = |role| self.0.keys().map(move |name| Self::name_for(role, Self::split(name).1));
        let all: indexmap::IndexSet<_> = of(RoleName::Agent).chain(of(RoleName::Controller)).collect();
        all.into_iter().filter(|name| self.find(name).is_some())
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Located<Trial>> {
        self.0.values().flatten()
    }
}

impl Decode for Trials {
    fn decode(node: &Node) -> Result<Self, InputError> {
        let read = |(name, value): &(Located<String>, Node)| {
            let plain = Self::split(name).1;
            if !plain.starts_with(|c: char| c.is_ascii_alphanumeric())
                || plain.len() > 50
                || !plain.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            {
                return Err(name.place.error("a trial's name is at most 50 letters, digits and dashes"));
            }
            if value.decode::<bool>().is_ok_and(|is_on| !is_on) {
                return Ok((name.value.clone(), None));
            }
            let trial: Located<Trial> = value.decode()?;
            let has = |steps: &Option<Template<_>>| steps.as_ref().is_some_and(|steps| !steps.0.items().is_empty());
            let changes_hop = has(&trial.before) || has(&trial.during) || trial.via.is_some() || trial.defer.is_some();
            if !changes_hop && !has(&trial.after) && plain != Self::CLEAN {
                return Err(name.place.error("this trial would try nothing").help("add `before`, `during` or `after`"));
            }
            if trial.shared && (changes_hop || trial.fresh_node) {
                return Err(name.place.error("only a trial with nothing but `after` steps can be `shared`"));
            }
            Ok((name.value.clone(), Some(trial)))
        };
        Errors::collect(node.entries()?.iter().map(read)).map(Self)
    }

    fn schema() -> Value {
        json!({"type": "object", "additionalProperties": {"anyOf": [{"const": false}, Trial::schema()]}})
    }

    fn absent() -> Option<Self> {
        Some(Self::default())
    }
}
