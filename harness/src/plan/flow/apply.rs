//! An `apply` step: the files to where they are read, then the application, for each revision.

use super::Flow;
use crate::agent::apply::LoneFile;
use crate::plan::{Action, Application, Delivery};
use crate::scenario::{Apply, Effect, Start};
use crate::tree::{Root, Source};
use crate::yaml::{InputError, Located, Place};

/// The scenario's key `tree`.
pub(super) fn tree_under_test(flow: &mut Flow<'_>, tree: &Located<Apply>) -> Result<(), InputError> {
    let (agent, first) = (&flow.scenario.agent, flow.out.steps.len());
    if agent.apply.as_ref().is_some_and(|applier| applier.inspect.is_none()) {
        let mistake = tree.place.error(format!("the definition of {} cannot inspect a tree", agent.name));
        return Err(mistake.help("give it `apply.inspect`, or use the step `apply`"));
    }
    let masterless = tree.masterless || flow.controller().is_none();
    apply(flow, &tree.place.holds(Apply { masterless, ..tree.value.clone() }), &flow.agents(), &tree.place)?;
    for step in &mut flow.out.steps[first..] {
        if let Action::Apply(application) = &mut step.action {
            application.is_under_test = !application.is_previous;
        }
    }
    Ok(())
}

pub(super) fn apply(
    flow: &mut Flow<'_>,
    apply: &Located<Apply>,
    nodes: &[usize],
    place: &Place,
) -> Result<(), InputError> {
    let agents = flow.only_agents(nodes, || {
        place.error("a tree is applied by agents").help("give the controller `role: [controller, agent]`")
    })?;
    agents.iter().try_for_each(|node| flow.require_installed(*node, place))?;
    let controller = match apply.masterless {
        true => None,
        false => Some(flow.require_controller("this step", "add `masterless: true`", place)?),
    };
    // The controller's own agent goes first and alone: its states may restart what the others need.
    let (own, others): (Vec<_>, Vec<_>) =
        agents.iter().partition(|node| controller.is_some() && flow.members[**node].plan.twin.is_some());
    for application in applications(flow, apply)? {
        let which = if application.is_previous { "the previous" } else { "the" };
        for batch in [&own, &others].into_iter().filter(|batch| !batch.is_empty()) {
            let (deliver, hosts) = (
                Action::Deliver(application.clone()),
                if controller.is_some() { flow.controllers() } else { batch.clone() },
            );
            flow.push((format!("sync {which} tree"), deliver), hosts, place);
            let name = if application.is_previous { "apply the previous tree" } else { "apply" };
            flow.push((name.into(), Action::Apply(application.clone())), batch.clone(), place);
        }
    }
    Ok(())
}

fn applications(flow: &Flow<'_>, apply: &Located<Apply>) -> Result<Vec<Application>, InputError> {
    let (agent, place) = (&flow.scenario.agent, &apply.place);
    let lacks = |what: &str| place.error(format!("the definition of {} has no {what}", agent.name));
    let applier = agent.apply.as_ref().ok_or_else(|| lacks("`apply`"))?;
    match apply.masterless {
        true => applier.masterless.as_ref().ok_or_else(|| lacks("way to apply without a controller"))?,
        false => (applier.on_controller.as_ref().or(applier.on_node.as_ref()))
            .ok_or_else(|| lacks("way to apply through a controller"))?,
    };
    if apply.tree.is_empty() {
        return Err(place.error("this step names no tree").help("add `tree: FOLDER`"));
    }
    let to = apply.to.as_ref();
    let tree_to = to.and_then(|to| to.tree.clone()).map_or(applier.tree.clone(), |path| path.0);
    let pillar_to = to.and_then(|to| to.pillar.clone()).map(|path| path.0).or(applier.pillar.clone());
    let application = |tree: &[_], pillar: &[_], rev: &Option<String>, is_previous: bool| {
        if pillar_to.is_none() && !pillar.is_empty() {
            return Err(lacks("place for `pillar`"));
        }
        Ok(Application {
            tree: delivery(tree, rev, &tree_to, applier.tree_file.as_ref())?,
            pillar: pillar_to.as_ref().map(|to| delivery(pillar, rev, to, applier.pillar_file.as_ref())).transpose()?,
            states: apply.states.clone(),
            options: apply.options.clone(),
            masterless: apply.masterless,
            idempotent: apply.idempotent && !is_previous,
            is_previous,
            is_under_test: false,
        })
    };

    let mut applications = Vec::new();
    match (&apply.previous, apply.start.as_ref()) {
        (_, Some(start)) if start.value == Start::Scratch => {}
        (None, None) => {}
        (None, Some(start)) => {
            return Err(start.place.error("nothing says what came before").help("add `previous: REVISION`"));
        }
        (Some(previous), _) if previous.rev.is_none() && previous.tree.is_empty() && previous.pillar.is_empty() => {
            return Err(place.error("`previous` is empty").help("give it a git revision, or a `tree`"));
        }
        (Some(previous), _) => {
            let tree = if previous.tree.is_empty() { &apply.tree } else { &previous.tree };
            let pillar = if previous.pillar.is_empty() { &apply.pillar } else { &previous.pillar };
            applications.push(application(tree, pillar, &previous.rev, true)?);
        }
    }
    applications.push(application(&apply.tree, &apply.pillar, &apply.rev, false)?);
    Ok(applications)
}

/// `alone` is the place for a file that is all there is.
fn delivery(
    roots: &[Located<Root>],
    rev: &Option<String>,
    to: &str,
    alone: Option<&LoneFile>,
) -> Result<Delivery, InputError> {
    let at_revision =
        |root: &Located<Root>| root.place.holds(Root { rev: root.rev.clone().or(rev.clone()), ..root.value.clone() });
    let mut roots: Vec<_> = roots.iter().map(at_revision).collect();
    if let Some(loose) = roots.iter().find(|root| root.path.is_empty() && !matches!(root.source, Source::Folder(_))) {
        let place = loose.place.clone();
        let alone = alone.filter(|_| roots.len() == 1).ok_or_else(|| {
            place
                .error("this is one file, and nothing says where in the tree it goes")
                .help("add `as: PATH`, as in {file: web.sls, as: web.sls}")
        })?;
        roots[0].value.path.clone_from(&alone.path);
        roots.extend(alone.beside.iter().map(|(path, text)| {
            let source = Source::Text { text: text.clone(), origin: format!("the {path} for {place}") };
            place.holds(Root { source, rev: None, path: path.clone() })
        }));
    }
    Ok(Delivery { roots, to: to.trim_end_matches('/').into() })
}

/// Adds a last look at a controller that a tree has managed, unless the scenario has since stopped it on purpose.
pub(super) fn confirm_controller(flow: &mut Flow<'_>) {
    let Some((controller, twin)) = flow.controller().and_then(|node| Some((node, flow.members[node].plan.twin?)))
    else {
        return;
    };
    let last = flow.out.steps.iter().rfind(|step| match &step.action {
        Action::Apply(application) => !application.masterless && step.nodes.contains(&twin),
        Action::Fault(fault) => matches!(fault.effect, Effect::Stop(_)) && step.nodes.contains(&controller),
        _ => false,
    });
    if let Some(place) = last.filter(|step| matches!(step.action, Action::Apply(_))).map(|step| step.place.clone()) {
        flow.push(("the controller still serves".into(), Action::ConfirmController), vec![controller], &place);
    }
}
