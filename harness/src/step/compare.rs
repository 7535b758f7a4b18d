//! The step `compare`.

use super::context::Context;
use super::survey;
use crate::check::machine::fresh;
use crate::outcome::Abort;
use crate::results::Verdict;

pub(super) async fn compare(cx: Context<'_>, other: usize) -> Result<(), Abort> {
    let model = cx.on(&cx.testbed.nodes[other]);
    if model.node.guest.surveyor().is_none() {
        return Err(model.node.broken("compare", "the whole machine is surveyed only on Linux"));
    }
    survey::recall_layout(cx).await.and(survey::recall_layout(model).await)?;
    let (own, fresh) = (survey::as_it_is(cx).await?, survey::as_it_is(model).await?);
    if model.node.installed()?.expected.is_running && fresh.rest.started().is_none() {
        return Err(Verdict::failed("state", "a fresh install runs", "its service does not run").into());
    }
    cx.record([fresh::judge(&own, &fresh, &model.node.subject().packages, &cx.cell.checks)]);
    Ok(())
}
