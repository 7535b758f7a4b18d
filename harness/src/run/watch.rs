//! Triggers an upgrade once, then watches over the harness's channel until nothing more can happen.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Abort;
use super::node::Node;
use super::testbed::Testbed;
use crate::agent::Route;
use crate::agent::channel::Delivery;
use crate::check::{Job, Trigger};
use crate::command::Command;
use crate::cores::Core;
use crate::platform::Codes;
use crate::platform::Installation;
use crate::platform::linux::{self, Installer};

/// The sender outlives the deadline by this much, so that the deadline never kills an installer.
const OUTLIVE: Duration = Duration::from_secs(600);
/// How long a return may be on its way after the job that sent it has ended.
const IN_FLIGHT: Duration = Duration::from_secs(3);

impl Testbed<'_> {
    /// `set_up` has the exit codes of an install that is no upgrade, and that may so wait for another installer.
    pub(super) async fn trigger(
        &self,
        node: &Arc<Node>,
        route: &Route,
        installation: &Installation,
        set_up: Option<&Codes>,
        limit: Duration,
    ) -> Result<Trigger, Abort> {
        let core = Some(self.core().await);
        let (job, faulted) = (OnceCell::new(), OnceCell::new());
        let armed = if set_up.is_none() { std::mem::take(&mut node.history().armed) } else { Vec::new() };
        let by_channel = matches!(route, Route::Channel { .. });
        // These two end early only with an error or a power cut; otherwise the watch decides when the hop is over.
        let send = async {
            drop(job.set(self.send(node, route, installation, set_up, limit + OUTLIVE).await?));
            std::future::pending().await
        };
        let faults = async {
            if self.inflict_at_phases(node, &armed, limit).await? {
                let unfinished =
                    if by_channel { Job::Lost("the node lost its power".into()) } else { Job::Local(None) };
                return Ok(Trigger { job: job.get().cloned().unwrap_or(unfinished), overran: None, lost_power: true });
            }
            faulted.get_or_init(|| ());
            std::future::pending().await
        };
        let watch = async {
            let trigger = self.watch(node, &job, by_channel, limit, core).await?;
            // A kill ends the installer a moment before the fault's own command returns.
            let ended = Instant::now();
            while faulted.get().is_none() && ended.elapsed() < IN_FLIGHT * node.slowdown {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            faulted
                .get()
                .map(|()| trigger)
                .ok_or_else(|| node.broken("land a timed fault", "the upgrade never reached its phase"))
        };
        let end: Result<Trigger, Abort> = tokio::select! {
            biased;
            end = faults => end,
            end = send => end,
            end = watch => end,
        };
        if end.as_ref().is_ok_and(|trigger| trigger.lost_power) {
            self.cycle_power(node).await?;
        }
        end
    }

    async fn send(
        &self,
        node: &Node,
        route: &Route,
        installation: &Installation,
        set_up: Option<&Codes>,
        wait: Duration,
    ) -> Result<Job, Abort> {
        let command = match route {
            Route::Channel { call, files } => {
                self.channel().0.put(files).await?;
                node.transcript.note(&format!("the controller sends {}: {call}", node.plan.id))?;
                let reply = self.call(node, call, wait, Delivery::Once).await?;
                return Ok(reply.map_or_else(|| Job::Lost("the controller gave up on it".into()), Job::Returned));
            }
            Route::Local { argv, files } => node.put(files).await.map(|()| Command::argv(argv))?,
            Route::Shell => match set_up {
                Some(codes) => return Ok(Job::Local(Some(node.install_patiently(installation, codes, wait).await?))),
                None => installation.command(),
            },
        };
        Ok(Job::Local(Some(node.run(&command.timeout(wait)).await?)))
    }

    async fn watch(
        &self,
        node: &Node,
        job: &OnceCell<Job>,
        by_channel: bool,
        limit: Duration,
        mut core: Option<Core<'_>>,
    ) -> Result<Trigger, Abort> {
        let (started, mut installer) = (Instant::now(), Installer::Waiting);
        let (mut job_ended, mut lost): (Option<Instant>, Option<Job>) = (None, None);
        let (mut quiet_since, mut patience) = (Instant::now(), IN_FLIGHT * node.slowdown);
        loop {
            // Read before the look at the installer: only a look that is newer than the job's end is final.
            let known = job.get().or(lost.as_ref()).cloned();
            let seconds = match installer {
                Installer::Running => 3,
                Installer::Ended if known.is_some() => 0,
                _ => 1,
            };
            let (state, idle) = node.watch_installer(installer, seconds).await?;
            if idle && state == Installer::Running || state == Installer::Waiting && started.elapsed() > 5 * IN_FLIGHT {
                // It waits for something, perhaps for minutes, and needs no core for that.
                drop(core.take());
            }
            if state != installer || state == Installer::Running {
                quiet_since = Instant::now();
            }
            installer = state;

            match known {
                _ if installer == Installer::Running => {}
                Some(ended) => {
                    // A job that succeeded may have left the installer to start later.
                    let handed_on = matches!(&ended, Job::Returned(reply) if reply.success)
                        || matches!(&ended, Job::Local(Some(output)) if output.succeeded());
                    let may_start =
                        handed_on && job_ended.get_or_insert_with(Instant::now).elapsed() < self.cell.timeouts.answer;
                    if installer == Installer::Ended || !may_start {
                        return Ok(Trigger {
                            job: job.get().cloned().unwrap_or(ended),
                            overran: None,
                            lost_power: false,
                        });
                    }
                }
                None if by_channel && quiet_since.elapsed() >= patience && job.get().is_none() => {
                    lost = self.why_lost(node, installer).await?.map(Job::Lost);
                    if lost.is_some() {
                        node.watch_installer(installer, IN_FLIGHT.as_secs() as u32).await?;
                    }
                    (quiet_since, patience) = (Instant::now(), (patience * 2).min(10 * IN_FLIGHT * node.slowdown));
                }
                None => {}
            }

            if started.elapsed() >= limit {
                node.rule_out_starvation("the upgrade").await?;
                let job = job.get().or(lost.as_ref()).cloned().unwrap_or(if by_channel {
                    Job::TimedOut(limit)
                } else {
                    Job::Local(None)
                });
                let overran = installer == Installer::Running || matches!(job, Job::Local(None));
                return Ok(Trigger { job, overran: overran.then_some(limit), lost_power: false });
            }
        }
    }

    /// Why the job's return can no longer come, if that is certain.
    async fn why_lost(&self, node: &Node, installer: Installer) -> Result<Option<String>, Abort> {
        if let Some(state) = self.stopped_for_good(node).await? {
            return Ok(Some(format!("the agent's service is {state}")));
        }
        // Until the installer has run, a job that the agent does not list may still be on its way to it.
        if installer != Installer::Ended {
            return Ok(None);
        }
        let jobs = self
            .call(node, &self.channel().1.jobs, IN_FLIGHT * 2 * node.answer_slowdown(), Delivery::UntilAnswered)
            .await?;
        let has_none = jobs.is_some_and(|reply| reply.success && reply.value.as_array().is_some_and(Vec::is_empty));
        Ok(has_none.then(|| "the agent answers and is no longer running the job".into()))
    }
}

impl Node {
    /// The installer's state, as soon as it is not `last` or after `seconds`, and whether the node was idle.
    async fn watch_installer(&self, last: Installer, seconds: u32) -> Result<(Installer, bool), Abort> {
        if !self.os().is_linux() {
            return Ok((self.poll_installer(last, seconds).await?, !self.plan.platform.is_wine()));
        }
        let output = self.must("watch the installer", &linux::watch_installer(last, seconds)).await?;
        linux::parse_watch(&output).ok_or_else(|| self.broken("watch the installer", &output))
    }
}
