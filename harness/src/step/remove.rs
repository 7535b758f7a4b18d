//! Removes or purges the agent's packages, and compares the node with what it was before their install.

use std::collections::BTreeSet;

use super::context::Context;
use super::{installer, survey};
use crate::agent::Route;
use crate::check::machine::leftovers::{self, Removal, Thoroughness};
use crate::check::{self, exit_code};
use crate::outcome::{Abort, Aftermath};
use crate::plan::Action;
use crate::platform::Installation;
use crate::platform::facts::Scope;
use crate::results::Verdict;
use crate::scenario::CheckId;
use crate::testbed::settings;
use crate::transport::Upload;

/// Call before the agent is installed.
pub(super) async fn note_pristine(cx: Context<'_>) -> Result<(), Abort> {
    let mut own = cx.cell.steps.iter().filter(|step| step.nodes.contains(&cx.node.index));
    if own.any(|step| matches!(step.action, Action::Remove { .. })) {
        cx.testbed.mark_logs(cx.node, &cx.node.subject()).await?;
        let machine = survey::as_it_is(cx).await?.machine;
        cx.node.history().pristine.get_or_insert(machine);
    }
    Ok(())
}

pub(super) async fn remove(cx: Context<'_>, purges: bool) -> Result<(), Abort> {
    let Context { testbed, node, .. } = cx;
    survey::recall_layout(cx).await?;
    let (installed, subject, pins) = (survey::as_it_is(cx).await?, node.subject(), node.installed()?.expected.pins);
    let packages: Vec<_> = pins.iter().map(|(name, _)| name.clone()).collect();
    let installation = Installation {
        installer: node.plan.platform.manager().installer(),
        pins,
        file: String::new(),
        arguments: vec![if purges { "purge" } else { "remove" }.into()],
        own: None,
    };
    testbed.mark_logs(node, &subject).await?;
    let (trigger, codes) = (installer::trigger(cx, &Route::Shell, &installation, None).await?.0, node.codes());
    let facts = node.survey(Scope::All).await?;
    let of_installer = [
        (CheckId::ExitCode, exit_code::of_software(&trigger, &facts, &codes)),
        (CheckId::PackageDb, check::database(&facts)),
    ];
    let has_failed = of_installer.iter().any(|(_, verdict)| verdict.as_ref().is_ok_and(Verdict::is_red));
    of_installer.into_iter().for_each(|(id, verdict)| cx.record_unless_off(id, verdict));
    if has_failed {
        cx.leaves(Aftermath::NodeUnfit);
        return Ok(());
    }

    let (now, settings) = (survey::as_it_is(cx).await?, settings::files(testbed, node, false)?);
    let mut foreign: BTreeSet<_> = settings.iter().map(Upload::name).collect();
    let pristine = {
        let history = node.history();
        foreign
            .extend(history.baseline.iter().flat_map(|it| it.whole.iter().flatten()).flat_map(|it| it.edits.clone()));
        history.pristine.clone().expect("the install has surveyed a node that is to lose the agent")
    };
    let thoroughness = match purges {
        true if node.plan.platform.abilities().purges => Thoroughness::Everything,
        true => Thoroughness::AllButData,
        false => Thoroughness::Programs,
    };
    let removal = Removal { pristine: &pristine, installed: &installed, now: &now, packages: &packages, foreign };
    cx.record([leftovers::judge(&removal, thoroughness, &cx.cell.checks.allowed(CheckId::FilesKept))]);
    for node in testbed.with_twin(node) {
        let mut history = node.history();
        (history.installed, history.baseline, history.is_enrolled) = (None, None, false);
    }
    Ok(())
}
