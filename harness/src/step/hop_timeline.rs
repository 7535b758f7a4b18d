//! Records what the job, the installer and the service do during a hop. It is only shown, and no verdict rests on it.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use super::context::Context;
use crate::check::Job;
use crate::observe::Lanes;
use crate::platform::facts::{InstallerState, Look};
use crate::results::{HopTimeline, Lane};

pub(super) struct Recorder {
    sent: Instant,
    lanes: RefCell<Lanes>,
}

impl Recorder {
    /// Call as the upgrade is sent.
    pub(super) fn start(cx: Context<'_>) -> Self {
        let mut lanes = Lanes::default();
        lanes.note(Lane::Job, Duration::ZERO, "running");
        if !cx.node.subject().service.is_empty() && cx.node.guest.surveyor().is_some() {
            let is_stopped = cx.node.history().is_meant_to_be_stopped;
            lanes.note(Lane::Service, Duration::ZERO, if is_stopped { "stopped" } else { "running" });
        }
        Self { sent: Instant::now(), lanes: lanes.into() }
    }

    pub(super) fn job_ended(&self, job: &Job) {
        let state = match job {
            Job::Lost(_) | Job::TimedOut(_) | Job::Local(None) => "lost",
            _ if job.has_succeeded() => "returned",
            _ => "failed",
        };
        self.lanes.borrow_mut().note(Lane::Job, self.sent.elapsed(), state);
    }

    /// A look ends at a change of state, and it is idle only if the node was so from its start, at `since`.
    pub(super) fn saw(&self, since: Instant, look: Look) {
        let mut lanes = self.lanes.borrow_mut();
        match look.state {
            InstallerState::Waiting => {}
            InstallerState::Running if look.is_idle => {
                lanes.note_installer_waits(since.saturating_duration_since(self.sent));
            }
            InstallerState::Running => lanes.note(Lane::Installer, self.sent.elapsed(), "working"),
            InstallerState::Ended => lanes.note(Lane::Installer, self.sent.elapsed(), "ended"),
        }
    }

    /// Call after the checks, when the service has had its time to settle.
    pub(super) async fn finish(self, cx: Context<'_>) {
        let (mut lanes, subject) = (self.lanes.into_inner(), cx.node.subject());
        let events = match cx.node.guest.surveyor().filter(|_| !subject.service.is_empty()) {
            Some(surveyor) => surveyor.service_events(&subject.units()[0]).await,
            None => None,
        };
        let now = self.sent.elapsed();
        let is_service_known = events.is_some();
        for (ago, state) in events.into_iter().flatten() {
            lanes.note(Lane::Service, now.saturating_sub(ago), state);
        }
        let mut spans = lanes.spans(now);
        spans.retain(|span| is_service_known || span.lane != Lane::Service);
        let timeline = HopTimeline { node: cx.node.plan.name.clone(), step: cx.step.name.clone(), spans };
        cx.steps.findings.lock().timelines.push(timeline);
    }
}
