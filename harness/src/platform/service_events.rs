//! When a service stopped and started, from what systemd wrote to the journal.

use std::time::Duration;

use super::linux::script;
use crate::command::Command;

/// A state that the service entered, and how long before the question that was.
pub(crate) type ServiceEvent = (Duration, &'static str);

pub(crate) fn ask(unit: &str) -> Command {
    script("service-events", [unit])
}

pub(crate) fn parse(output: &str) -> Option<Vec<ServiceEvent>> {
    let mut lines = output.lines();
    let now: f64 = lines.next()?.parse().ok()?;
    let event = |line: &str| {
        let (time, message) = line.split_once(" systemd[1]: ")?;
        let state = match message.split(' ').next()? {
            "Stopping" => "stopping",
            "Stopped" => "stopped",
            "Starting" => "starting",
            "Started" => "running",
            _ if message.contains(": Failed with result") => "failed",
            _ if message.ends_with(": Deactivated successfully.") || message.ends_with(": Succeeded.") => "stopped",
            _ => return None,
        };
        Some((Duration::try_from_secs_f64(now - time.parse::<f64>().ok()?).unwrap_or_default(), state))
    };
    Some(lines.filter_map(event).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_change_of_state_is_dated_back_from_the_nodes_own_clock() {
        let output = "1100.5\n\
            1000.500000 systemd[1]: Stopping a.service - The Agent...\n\
            1090.500000 systemd[1]: a.service: State 'stop-sigterm' timed out. Killing.\n\
            1091.500000 systemd[1]: a.service: Failed with result 'timeout'.\n\
            1092.500000 systemd[1]: Started a.service - The Agent.\n";
        let events: Vec<_> = parse(output).unwrap().into_iter().map(|(ago, state)| (ago.as_secs(), state)).collect();
        assert_eq!(events, [(100, "stopping"), (9, "failed"), (8, "running")]);
        assert_eq!(parse("bash: no such file"), None);
    }
}
