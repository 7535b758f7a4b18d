//! Follows an installer and the job that started it, until nothing more can happen. Every system uses this.

use std::time::Duration;

use crate::platform::facts::{InstallerState, Look};

/// How long a return may be on its way after the job that sent it has ended.
pub(crate) const IN_FLIGHT: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) deadline: Duration,
    /// How long after a job's success the installer may still start.
    pub(crate) late_start: Duration,
    pub(crate) slowdown: u32,
    /// The job travels over the agent's channel, where its return can be lost.
    pub(crate) can_be_lost: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum JobState {
    Pending,
    Succeeded,
    /// It failed, or its return can no longer come.
    Over,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Next {
    LookAgain,
    /// Find out whether the job can still return, then call [`Watch::asked`].
    AskAboutJob,
    Finished,
    DeadlinePassed,
}

pub(crate) struct Watch {
    limits: Limits,
    pub(crate) installer: InstallerState,
    /// False once the installer waits for something, perhaps for minutes.
    pub(crate) needs_core: bool,
    job_ended_at: Option<Duration>,
    quiet_since: Duration,
    /// How long it may be quiet before the next question about the job.
    patience: Duration,
}

impl Watch {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            limits,
            installer: InstallerState::Waiting,
            needs_core: true,
            job_ended_at: None,
            quiet_since: Duration::ZERO,
            patience: IN_FLIGHT * limits.slowdown,
        }
    }

    /// For how many seconds the next look may wait for the installer's state to change.
    pub(crate) fn look_for(&self) -> u32 {
        match self.installer {
            InstallerState::Running => 3,
            InstallerState::Waiting => 1,
            InstallerState::Ended => 0,
        }
    }

    /// `now` is the time since the trigger. `job` must be from before the look began, since only a look that is newer
    /// than the job's end is final.
    pub(crate) fn saw(&mut self, now: Duration, job: JobState, Look { state, is_idle }: Look) -> Next {
        let is_running = state == InstallerState::Running;
        if is_running && is_idle || state == InstallerState::Waiting && now > 5 * IN_FLIGHT {
            self.needs_core = false;
        }
        if is_running || state != self.installer {
            self.quiet_since = now;
        }
        self.installer = state;
        let is_finished = match job {
            JobState::Pending => false,
            _ if is_running => false,
            // A job that succeeded may have left the installer to start later.
            JobState::Succeeded if state == InstallerState::Waiting => {
                now - *self.job_ended_at.get_or_insert(now) >= self.limits.late_start
            }
            _ => true,
        };
        match () {
            () if is_finished => Next::Finished,
            () if now >= self.limits.deadline => Next::DeadlinePassed,
            () if job == JobState::Pending && self.limits.can_be_lost && now - self.quiet_since >= self.patience => {
                Next::AskAboutJob
            }
            () => Next::LookAgain,
        }
    }

    /// Each question costs the agent time, so they become rarer.
    pub(crate) fn asked(&mut self, now: Duration) {
        (self.quiet_since, self.patience) = (now, (self.patience * 2).min(10 * IN_FLIGHT * self.limits.slowdown));
    }
}

#[cfg(test)]
mod tests {
    use InstallerState::{Ended, Running, Waiting};
    use JobState::{Over, Pending, Succeeded};

    use super::*;

    /// From this second on: the job, the installer, and whether the node is idle.
    type Change = (u64, JobState, InstallerState, bool);

    /// Looks once a second. Returns each decision with its second, and when the core was given up.
    fn replay(slowdown: u32, can_be_lost: bool, changes: &[Change]) -> String {
        let seconds = |count| Duration::from_secs(count) * slowdown;
        let mut watch = Watch::new(Limits { deadline: seconds(120), late_start: seconds(20), slowdown, can_be_lost });
        let mut said = Vec::new();
        for second in 0.. {
            let (_, job, state, is_idle) = *changes.iter().rfind(|change| change.0 <= second).unwrap();
            let (now, had_core) = (Duration::from_secs(second), watch.needs_core);
            let next = watch.saw(now, job, Look { state, is_idle });
            said.extend((had_core && !watch.needs_core).then(|| format!("{second} NoCore")));
            said.extend((next != Next::LookAgain).then(|| format!("{second} {next:?}")));
            match next {
                Next::LookAgain => {}
                Next::AskAboutJob => watch.asked(now),
                _ => break,
            }
        }
        said.join(", ")
    }

    #[test]
    fn a_clean_hop_ends_when_both_the_installer_and_the_job_have() {
        let attached = [
            (0, Pending, Waiting, false),
            (2, Pending, Running, false),
            (14, Pending, Ended, false),
            (15, Succeeded, Ended, false),
        ];
        assert_eq!(replay(1, true, &attached), "15 Finished");
        let detached = [
            (0, Pending, Waiting, false),
            (1, Succeeded, Waiting, false),
            (9, Succeeded, Running, false),
            (40, Succeeded, Ended, false),
        ];
        assert_eq!(replay(1, true, &detached), "40 Finished");
    }

    #[test]
    fn a_job_that_starts_no_installer_is_waited_for_only_if_it_succeeded() {
        assert_eq!(replay(1, true, &[(0, Pending, Waiting, true), (1, Over, Waiting, true)]), "1 Finished");
        assert_eq!(
            replay(1, true, &[(0, Pending, Waiting, true), (1, Succeeded, Waiting, true)]),
            "16 NoCore, 21 Finished"
        );
    }

    #[test]
    fn an_installer_that_is_killed_with_its_agent_ends_once_the_job_is_known_to_be_lost() {
        let killed = [(0, Pending, Running, false), (4, Pending, Ended, true), (8, Over, Ended, true)];
        assert_eq!(replay(1, true, &killed), "7 AskAboutJob, 8 Finished");
    }

    #[test]
    fn a_deadlock_holds_no_core_and_is_left_alone_until_it_ends_or_the_deadline_passes() {
        let stuck = [
            (0, Pending, Running, false),
            (12, Pending, Running, true),
            (102, Pending, Ended, false),
            (106, Over, Ended, true),
        ];
        assert_eq!(replay(1, true, &stuck), "12 NoCore, 105 AskAboutJob, 106 Finished");
        assert_eq!(replay(1, true, &stuck[..2]), "12 NoCore, 120 DeadlinePassed");
        assert_eq!(replay(1, true, &[(0, Over, Running, false)]), "120 DeadlinePassed");
    }

    #[test]
    fn a_job_that_never_returns_is_asked_about_less_and_less_and_a_local_one_not_at_all() {
        let silent = [(0, Pending, Ended, true)];
        assert_eq!(replay(1, true, &silent).replace(" AskAboutJob", ""), "3, 9, 21, 45, 75, 105, 120 DeadlinePassed");
        assert_eq!(replay(1, false, &silent), "120 DeadlinePassed");
    }

    #[test]
    fn a_slow_host_gets_longer_before_its_job_is_doubted() {
        let slow = [(0, Pending, Running, false), (300, Pending, Ended, false), (320, Succeeded, Ended, false)];
        assert_eq!(replay(6, true, &slow), "318 AskAboutJob, 320 Finished");
    }
}
