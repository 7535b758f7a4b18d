//! Surveys a whole machine before a change and after it, and watches it at rest. No wait here holds a core.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::context::Context;
use super::self_update;
use crate::agent::layout::{Layout, units_of};
use crate::check::machine::listening::{self, Listeners};
use crate::check::machine::{Rest, Whole, own_files, resources};
use crate::guest::Surveyor;
use crate::outcome::Abort;
use crate::platform::facts::{Probe, Subject};
use crate::platform::machine::{Activity, Machine};
use crate::scenario::CheckId;

/// When something looks wrong after a change, the watch goes on for up to this many stretches.
const SECOND_LOOKS: usize = 3;
/// How many times as long as the first stretch each of those is.
const LONGER: u32 = 3;
/// The longest that a service which runs may take to listen again.
const TO_LISTEN: Duration = Duration::from_secs(30);

/// Ends a function that returns a probe, if this one failed.
macro_rules! seen {
    ($look:expr) => {
        match $look.await? {
            Ok(found) => found,
            Err(cause) => return Ok(Err(cause)),
        }
    };
}

async fn machine(cx: Context<'_>, surveyor: Surveyor<'_>) -> Result<Probe<Machine>, Abort> {
    let _core = cx.testbed.core().await;
    let mut machine = seen!(surveyor.machine(&cx.node.subject()));
    seen!(self_update::mark_shipped(cx.node, &mut machine));
    Ok(Ok(machine))
}

fn note_layout(cx: Context<'_>, machine: &Machine, activity: &Activity) {
    let layout = Layout::read(&cx.node.named_subject(), cx.node.plan.is_read_from_package(), machine, activity);
    cx.node.history().layout = Some(layout);
}

/// Reads from the installed packages what the definition leaves open. Returns the survey that this took, if any.
pub(super) async fn read_layout(cx: Context<'_>) -> Result<Option<Machine>, Abort> {
    let is_open = cx.node.role().service.is_empty() || cx.node.plan.is_read_from_package();
    let Some(surveyor) = cx.node.guest.surveyor().filter(|_| is_open) else { return Ok(None) };
    let unread = |cause| cx.node.broken("read its packages' services and files", cause);
    let machine = machine(cx, surveyor).await?.map_err(unread)?;
    note_layout(cx, &machine, &surveyor.activity(&cx.node.subject()).await?.map_err(unread)?);
    Ok(Some(machine))
}

/// For a node that an earlier command set up.
pub(super) async fn recall_layout(cx: Context<'_>) -> Result<(), Abort> {
    let is_known = cx.node.history().layout.is_some();
    if is_known { Ok(()) } else { read_layout(cx).await.map(drop) }
}

/// `None` on a system that has no such survey.
pub(super) async fn before(cx: Context<'_>) -> Result<Option<Probe<Arc<Whole>>>, Abort> {
    match cx.node.guest.surveyor() {
        Some(surveyor) => Ok(Some(survey_before(cx, surveyor).await?.map(Arc::new))),
        None => Ok(None),
    }
}

async fn survey_before(cx: Context<'_>, surveyor: Surveyor<'_>) -> Result<Probe<Whole>, Abort> {
    let Context { node, cell, .. } = cx;
    // The old version gets as long to come to rest as the new one will.
    let mut first = seen!(surveyor.activity(&node.subject()));
    let age = first.of_units(&node.subject().units()).map(|(_, task)| first.sampled - task.started).reduce(f64::max);
    if let Some(left) = age.and_then(|age| Duration::try_from_secs_f64(cell.timeouts.settle.as_secs_f64() - age).ok()) {
        sleep(left).await;
    }
    let machine = seen!(machine(cx, surveyor));
    // A service that is stopped would be taken for none.
    if !node.history().is_meant_to_be_stopped {
        note_layout(cx, &machine, &first);
    }
    let (subject, wanted) = (node.subject(), own_files::to_hash_before(&machine));
    let digests = seen!(surveyor.digests(&[wanted.whole, wanted.starts.clone()].concat()));
    first = seen!(surveyor.activity(&subject));
    sleep(cell.timeouts.rest).await;
    let samples = vec![first, seen!(surveyor.activity(&subject))];
    let later = seen!(surveyor.digests(&wanted.starts));
    let rest = Rest { samples, units: own_units(&subject, &machine) };
    let mut whole = Whole::new(machine, rest, digests, wanted.left_out);
    let earlier = node.history().baseline.as_ref().and_then(|baseline| baseline.whole.clone()?.ok());
    own_files::attribute(&mut whole, &later, earlier.as_deref());
    Ok(Ok(whole))
}

/// The machine and what runs on it, at this moment. Planning allows the steps that need it only where there is a survey.
pub(super) async fn as_it_is(cx: Context<'_>) -> Result<Whole, Abort> {
    let (surveyor, subject) = (cx.node.guest.surveyor().expect("the node is a Linux one"), cx.node.subject());
    let unread = |cause| cx.node.broken("survey the machine", cause);
    let machine = machine(cx, surveyor).await?.map_err(unread)?;
    let samples = vec![surveyor.activity(&subject).await?.map_err(unread)?];
    let rest = Rest { samples, units: own_units(&subject, &machine) };
    Ok(Whole::new(machine, rest, Default::default(), 0))
}

fn own_units(subject: &Subject, machine: &Machine) -> Vec<String> {
    let mut units = [subject.units(), units_of(machine, &subject.packages)].concat();
    units.sort();
    units.dedup();
    units
}

/// `is_up` says whether the service has settled and runs. `None` if there is nothing to compare, or no check in `ids`
/// that would.
pub(super) async fn after(cx: Context<'_>, ids: &[CheckId], is_up: bool) -> Result<Option<Probe<Arc<Whole>>>, Abort> {
    let needs_it = |id: &CheckId| {
        id.is_of_whole_machine()
            || [CheckId::ServiceState, CheckId::Identity, CheckId::ConfigKept, CheckId::Logs].contains(id)
    };
    let before = cx.node.history().baseline.as_ref().and_then(|baseline| baseline.whole.clone());
    Ok(match before.zip(cx.node.guest.surveyor()).filter(|_| ids.iter().any(needs_it)) {
        Some((Ok(before), surveyor)) => Some(survey_after(cx, surveyor, &before, is_up).await?.map(Arc::new)),
        other => other.map(|(failed, _)| failed),
    })
}

async fn survey_after(
    cx: Context<'_>,
    surveyor: Surveyor<'_>,
    before: &Whole,
    is_up: bool,
) -> Result<Probe<Whole>, Abort> {
    let mut rest = seen!(watch(cx, surveyor, &before.rest, is_up));
    let machine = seen!(machine(cx, surveyor));
    rest.units = own_units(&cx.node.subject(), &machine);
    let digests = seen!(surveyor.digests(&own_files::to_hash_after(before, &machine)));
    Ok(Ok(Whole::new(machine, rest, digests, 0)))
}

/// A service that has just started may be slow to listen, busy for a while, or log an error once. So what looks wrong
/// is watched for longer, and counts only if it lasts.
async fn watch(cx: Context<'_>, surveyor: Surveyor<'_>, before: &Rest, is_up: bool) -> Result<Probe<Rest>, Abort> {
    let (subject, checks, timeouts, started) = (cx.node.subject(), &cx.cell.checks, cx.cell.timeouts, Instant::now());
    let is_on = |id| !checks.off.contains(&id);
    let mut rest = Rest { samples: vec![seen!(surveyor.activity(&subject))], units: before.units.clone() };
    if !is_up {
        return Ok(Ok(rest));
    }
    let listeners = Listeners::at_rest(before);
    let is_deaf = |rest: &Rest| {
        listening::compare(&listeners, &Listeners::at_rest(rest))
            .without(&checks.allowed(CheckId::Listening))
            .has("gone")
    };
    let patience = timeouts.answer.min(TO_LISTEN * cx.node.slowdown());
    while is_on(CheckId::Listening) && is_deaf(&rest) && started.elapsed() < patience {
        sleep(timeouts.rest).await;
        rest.samples = vec![seen!(surveyor.activity(&subject))];
    }
    let is_in_doubt = |rest: &Rest| {
        is_on(CheckId::Logs) && rest.logs_new_errors_steadily(before)
            || is_on(CheckId::Resources)
                && !resources::compare(before, rest).without(&checks.allowed(CheckId::Resources)).is_empty()
    };
    for look in 0..=SECOND_LOOKS {
        sleep(timeouts.rest * if look == 0 { 1 } else { LONGER }).await;
        rest.samples.push(seen!(surveyor.activity(&subject)));
        if !is_in_doubt(&rest) {
            break;
        }
    }
    Ok(Ok(rest))
}
