//! What the steps so far have done to a node.

use std::collections::HashMap;
use std::sync::Arc;

use crate::agent::apply::Report;
use crate::agent::layout::Layout;
use crate::check::Answer;
use crate::check::expect::Earlier;
use crate::check::{Baseline, Expected};
use crate::packages::{Offer, Release, Unpacked};
use crate::plan::Application;
use crate::platform::facts::{Facts, Transaction};
use crate::platform::listener::Listener;
use crate::platform::machine::Machine;
use crate::platform::{Codes, Meaning, Platform};
use crate::scenario::Fault;
use crate::version::Version;

#[derive(Default)]
pub(crate) struct History {
    pub(crate) installed: Option<Installed>,
    pub(crate) stages: Stages,
    pub(crate) is_enrolled: bool,
    /// The release of the system that it has been upgraded to since its baseline.
    pub(crate) new_system: Option<Platform>,
    /// For an agent that installs itself, what each release so far holds.
    pub(crate) unpacked: Vec<Unpacked>,
    /// A step has stopped its service.
    pub(crate) is_meant_to_be_stopped: bool,
    /// The machine before the agent was installed, where a later step removes the agent.
    pub(crate) pristine: Option<Machine>,
    /// What it answered at its enrolment, with that step's position. A baseline in the very next step need not ask again.
    pub(crate) first_answer: Option<(usize, Answer)>,
    pub(crate) baseline: Option<Baseline>,
    pub(crate) upgraded_since_baseline: bool,
    pub(crate) booted_since_baseline: bool,
    /// What it logged between its baseline and the last mark of its logs.
    pub(crate) logged: Option<Result<String, String>>,
    /// For each step with `as_before`, what it found before the hop.
    pub(crate) earlier: HashMap<usize, Earlier>,
    /// What its packages showed when they were last looked at.
    pub(crate) layout: Option<Layout>,
    /// The tree that was last applied to it, and how that went.
    pub(crate) tree: Option<(Application, Report)>,
    /// Faults that wait for the next upgrade.
    pub(crate) armed: Vec<Fault>,
    /// It did not come back from a reboot or a power cut.
    pub(crate) failed_to_boot: bool,
    /// What an installer's exit code has said since the last boot.
    asked_for_reboot: Option<String>,
    /// The system's own signs of a due reboot, when it was last looked at.
    pub(crate) reboot_signs: Vec<String>,
    /// Those that it had before the cell began, which no step of the cell is to blame for.
    pub(crate) earlier_reboot_signs: Vec<String>,
}

/// The agent that the node should have.
#[derive(Clone)]
pub(crate) struct Installed {
    /// As the scenario calls it. Only for `dev` is that not the expected version.
    pub(crate) name: Version,
    pub(crate) expected: Expected,
}

/// How far a machine is along its set-up stages.
#[derive(Default)]
pub(crate) struct Stages {
    /// For each stage that may be saved, a key made of all that has happened by its end.
    pub(crate) keys: Vec<String>,
    /// The snapshot that the machine starts from.
    pub(crate) image: Option<String>,
    /// How many stages that snapshot holds.
    pub(crate) in_image: usize,
    pub(crate) passed: usize,
}

impl Installed {
    pub(crate) fn new(release: &Release, offer: &Offer) -> Self {
        Self {
            name: release.version.clone(),
            expected: Expected { version: offer.version.clone(), pins: offer.pins.clone(), is_running: true },
        }
    }
}

impl History {
    /// Empty if the cell has made none due.
    pub(crate) fn why_reboot(&self) -> Vec<String> {
        let new = self.reboot_signs.iter().filter(|sign| !self.earlier_reboot_signs.contains(sign));
        self.asked_for_reboot.iter().chain(new).cloned().collect()
    }

    pub(crate) fn note_exit(&mut self, code: u32, codes: &Codes) {
        if codes.meaning(code) == Meaning::RebootDue {
            self.asked_for_reboot = Some(format!("an installer ended with {}", codes.describe(code)));
        }
    }

    /// Call with a survey of all of the node. `installer` has the codes of one that has just run.
    pub(crate) fn note_survey(&mut self, facts: &Facts, installer: Option<&Codes>) {
        if let (Ok(Transaction::Exited { code, .. }), Some(codes)) = (&facts.transaction, installer) {
            self.note_exit(*code, codes);
        }
        if let Ok(signs) = &facts.reboot {
            self.reboot_signs.clone_from(signs);
        }
    }

    /// Docker cuts a link by taking the card away, and the card that it gives back has no IPv6 address. So from then on a
    /// service cannot be expected to listen on one.
    pub(crate) fn lose_ipv6(&mut self) {
        let Some(Ok(whole)) = self.baseline.as_mut().and_then(|baseline| baseline.whole.as_mut()) else { return };
        for task in Arc::make_mut(whole).rest.samples.iter_mut().flat_map(|sample| sample.tasks.values_mut()) {
            task.listeners = task.listeners.iter().filter_map(Listener::without_ipv6).collect();
        }
    }

    /// An earlier baseline knows another tree, or a node that this one had not changed yet.
    pub(crate) fn note_tree(&mut self, application: &Application, report: &Report) {
        self.tree = Some((application.clone(), report.clone()));
        self.baseline.iter_mut().for_each(|baseline| baseline.tree = None);
    }

    pub(crate) fn note_boot(&mut self) {
        (self.upgraded_since_baseline, self.asked_for_reboot, self.reboot_signs) = (false, None, Vec::new());
        self.earlier_reboot_signs.clear();
        self.booted_since_baseline = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reboot_that_was_due_before_the_cell_is_not_put_down_to_it() {
        let signs = |names: &[&str]| names.iter().map(ToString::to_string).collect();
        let mut history = History {
            earlier_reboot_signs: signs(&["old"]),
            reboot_signs: signs(&["old", "new"]),
            ..History::default()
        };
        assert_eq!(history.why_reboot(), ["new"]);
        history.note_boot();
        history.reboot_signs = signs(&["old"]);
        assert_eq!(history.why_reboot(), ["old"]);
    }
}
