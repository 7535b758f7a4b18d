//! A service has settled once it has kept one state for a while.

use std::time::Duration;

use crate::platform::facts::Sample;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Settling {
    Settled,
    Crashing,
    /// Still changing at the deadline.
    Unsettled,
}

#[derive(Debug, Clone)]
pub(crate) struct Settled {
    pub(crate) outcome: Settling,
    /// In the last state seen, as is the next.
    pub(crate) main_pid: u32,
    pub(crate) is_active: bool,
}

#[derive(Default)]
pub(crate) struct Settle {
    quiet: Duration,
    deadline: Duration,
    last: Option<Sample>,
    changed_at: Duration,
    restarts: u32,
    /// The last main process that was seen.
    pid: Option<u32>,
}

impl Settle {
    /// The service must keep one state for `quiet`, and has `patience` to get there.
    pub(crate) fn new(quiet: Duration, patience: Duration) -> Self {
        Self { quiet, deadline: quiet + patience, ..Self::default() }
    }

    /// `now` is the time since the first look. Returns `None` while there is more to see.
    pub(crate) fn saw(&mut self, now: Duration, sample: Sample) -> Option<Settled> {
        if self.last.as_ref() != Some(&sample) {
            self.changed_at = now;
        }
        self.restarts += match (self.last.as_ref().and_then(|last| last.restarts), sample.restarts) {
            (Some(before), Some(count)) => count.saturating_sub(before),
            // Where nothing counts restarts, each new main process is one.
            _ => u32::from(
                sample.main_pid != 0 && self.pid.replace(sample.main_pid).is_some_and(|pid| pid != sample.main_pid),
            ),
        };
        let Sample { main_pid, is_changing, is_active, .. } = sample;
        self.last = Some(sample);
        let outcome = match () {
            // One automatic restart is how some agents load their new code.
            () if self.restarts >= 2 => Settling::Crashing,
            () if !is_changing && now - self.changed_at >= self.quiet => Settling::Settled,
            () if now >= self.deadline => Settling::Unsettled,
            () => return None,
        };
        Some(Settled { outcome, main_pid, is_active })
    }

    /// How long the next look can wait without missing anything. Where restarts are counted, a service that is not
    /// changing needs none until its time is up: a restart shows in the count, and an end or a new start in the state.
    pub(crate) fn can_wait(&self, now: Duration) -> Option<Duration> {
        let is_steady = self.last.as_ref().is_some_and(|last| !last.is_changing && last.restarts.is_some());
        is_steady.then(|| (self.changed_at + self.quiet).saturating_sub(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A sample a second, the last of which goes on. Each is a pid and a count of restarts; pid 0 is starting.
    fn outcome(samples: &[(u32, Option<u32>)]) -> (Settling, usize) {
        let mut settle = Settle::new(Duration::from_secs(2), Duration::from_secs(5));
        let look = |second: usize| {
            let (main_pid, restarts) = samples[second.min(samples.len() - 1)];
            let sample =
                Sample { state: String::new(), main_pid, is_active: true, is_changing: main_pid == 0, restarts };
            Some((settle.saw(Duration::from_secs(second as u64), sample)?.outcome, second))
        };
        (0..).find_map(look).unwrap()
    }

    #[test]
    fn a_service_settles_once_it_has_kept_its_state_and_may_restart_once() {
        assert_eq!(outcome(&[(5, Some(7))]), (Settling::Settled, 2));
        assert_eq!(outcome(&[(5, Some(0)), (0, Some(1)), (6, Some(1))]), (Settling::Settled, 4));
        assert_eq!(outcome(&[(5, None), (0, None), (6, None)]), (Settling::Settled, 4));
    }

    #[test]
    fn only_a_steady_service_whose_restarts_are_counted_is_left_alone_until_its_time_is_up() {
        let wait = |is_changing, restarts| {
            let mut settle = Settle::new(Duration::from_secs(6), Duration::from_secs(5));
            settle.saw(
                Duration::ZERO,
                Sample { state: String::new(), main_pid: 5, is_active: true, is_changing, restarts },
            );
            settle.can_wait(Duration::from_secs(1)).map(|time| time.as_secs())
        };
        assert_eq!([wait(false, Some(0)), wait(true, Some(0)), wait(false, None)], [Some(5), None, None]);
    }

    #[test]
    fn a_second_restart_is_a_crash_loop_and_a_start_that_never_ends_is_unsettled() {
        assert_eq!(outcome(&[(5, Some(0)), (9, Some(2))]), (Settling::Crashing, 1));
        assert_eq!(outcome(&[(5, None), (6, None), (7, None)]), (Settling::Crashing, 2));
        assert_eq!(outcome(&[(0, Some(0))]), (Settling::Unsettled, 7));
    }
}
