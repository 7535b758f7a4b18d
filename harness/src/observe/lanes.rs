//! Turns the moments at which the parts of a hop changed their state into the spans of its timeline.

use std::time::Duration;

use crate::results::{Lane, Span, tenths};

#[derive(Debug, Clone, Default)]
pub(crate) struct Lanes(Vec<(Lane, Duration, &'static str)>);

impl Lanes {
    /// From `at` on, the lane is in this state. Call it in order of time for each lane.
    pub(crate) fn note(&mut self, lane: Lane, at: Duration, state: &'static str) {
        if self.0.iter().rfind(|(other, ..)| *other == lane).is_none_or(|(.., last)| *last != state) {
            self.0.push((lane, at, state));
        }
    }

    /// The installer has been waiting since `at`. If it was seen at work only for that instant, its last wait goes on.
    pub(crate) fn note_installer_waits(&mut self, at: Duration) {
        let last = self.0.iter().rposition(|(lane, ..)| *lane == Lane::Installer);
        if let Some(last) = last.filter(|&last| at.saturating_sub(self.0[last].1) < Duration::from_millis(100)) {
            self.0.remove(last);
        }
        self.note(Lane::Installer, at, "waiting");
    }

    /// Each lane's last state lasts until `end`.
    pub(crate) fn spans(&self, end: Duration) -> Vec<Span> {
        let span = |(position, &(lane, start, state)): (usize, &(Lane, Duration, &str))| {
            let next = self.0[position + 1..].iter().find(|(other, ..)| *other == lane);
            Span {
                lane,
                state: state.into(),
                start: tenths(start),
                end: tenths(next.map_or(end, |it| it.1).max(start)),
            }
        };
        self.0.iter().enumerate().map(span).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_lasts_until_its_own_lane_changes() {
        let mut lanes = Lanes::default();
        for (lane, at, state) in [
            (Lane::Installer, 1, "working"),
            (Lane::Service, 2, "stopping"),
            (Lane::Installer, 3, "working"),
            (Lane::Installer, 4, "idle"),
        ] {
            lanes.note(lane, Duration::from_secs(at), state);
        }
        let spans = lanes.spans(Duration::from_secs(9));
        let spans: Vec<_> = spans.iter().map(|it| format!("{} {}-{}", it.state, it.start, it.end)).collect();
        assert_eq!(spans, ["working 1-4", "stopping 2-9", "idle 4-9"]);
    }

    #[test]
    fn work_that_takes_no_time_does_not_cut_a_wait_in_two() {
        let (mut lanes, at) = (Lanes::default(), Duration::from_secs);
        lanes.note(Lane::Installer, at(1), "working");
        lanes.note_installer_waits(at(4));
        lanes.note(Lane::Installer, at(10), "working");
        lanes.note_installer_waits(at(10));
        lanes.note(Lane::Installer, at(20), "working");
        lanes.note_installer_waits(at(23));
        let spans: Vec<_> = lanes.spans(at(30)).iter().map(|it| format!("{} {}", it.state, it.start)).collect();
        assert_eq!(spans, ["working 1", "waiting 4", "working 20", "waiting 23"]);
    }
}
