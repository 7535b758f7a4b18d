//! The agent's own channel: a program on the controller that takes a request and prints the replies.

use std::fmt;
use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::command::{Command, Output};
use crate::template::{Template, as_text};
use crate::yaml::record;

/// The channel program's start-up time, on top of the time it waits for replies.
const START_UP: Duration = Duration::from_secs(90);

record! {
    struct Channel {
        /// Runs on the controller: reads a request as JSON and prints the replies as JSON.
        command: String,
        /// Runs on the controller and ends once it serves.
        ready: String,
        /// Runs on the controller and ends once it trusts the agent `$NODE_ID`.
        enrol: String,
        /// Runs on the controller and prints the key it trusts for `$NODE_ID`, or nothing.
        trusted_key: String,
        /// Returns the version of the process that answers.
        version: Call,
        /// Returns a list of the other jobs that the agent is running.
        jobs: Call,
        /// Runs on the controller for `fault: {refuse}`: with the file as its argument, or with none to lift it.
        refuse: Option<String>,
        /// How a `via` with `sls` is sent. May use `sls.name`, which is unique to the file's content.
        sls: Option<Template<StateFile>>,
    }
}

record! {
    struct StateFile {
        /// Where on the controller the file goes.
        path: String,
        /// The call that applies it.
        apply: Call,
    }
}

record! {
    struct Call | call {
        /// The function to call on the agent.
        call: String,
        args: Vec<Value>,
        /// Named arguments. They keep their type: a version stays text.
        kwargs: IndexMap<String, Value>,
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.call)?;
        self.args.iter().try_for_each(|argument| write!(f, " {}", as_text(argument)))?;
        self.kwargs.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Reply {
    pub(crate) success: bool,
    pub(crate) value: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delivery {
    Once,
    /// For questions that change nothing: an agent that is still connecting misses what is sent.
    UntilAnswered,
}

/// The agent that a request is for.
pub(crate) struct Target<'a> {
    pub(crate) id: &'a str,
    /// By which the controller reaches it.
    pub(crate) address: &'a str,
    /// How many times as long as usual it may take.
    pub(crate) slowdown: u32,
    /// The controller serves other cells too, and is neither changed nor checked.
    pub(crate) shared: bool,
}

impl Channel {
    pub(crate) fn request(
        &self,
        Target { id: target, address, slowdown, shared }: Target<'_>,
        calls: &[&Call],
        wait: Duration,
        delivery: Delivery,
    ) -> Command {
        let calls: Vec<_> =
            calls.iter().map(|call| json!({"call": call.call, "args": call.args, "kwargs": call.kwargs})).collect();
        let request = json!({"target": target, "address": address, "pace": slowdown, "shared": shared, "timeout": wait.as_secs_f64().ceil() as u64, "resend": delivery == Delivery::UntilAnswered, "calls": calls});
        super::command(&self.command, target).stdin(request.to_string()).timeout(wait + START_UP)
    }
}

/// A reply for each call, `None` where the agent gave none. The error is the controller's own.
pub(crate) fn parse_replies(output: &Output, calls: usize) -> Result<Vec<Option<Reply>>, String> {
    if !output.succeeded() {
        return Err(format!("the controller's channel failed: {}", output.describe_failure()));
    }
    match serde_json::from_str::<Vec<_>>(&output.stdout) {
        Ok(replies) if replies.len() == calls => Ok(replies),
        Ok(replies) => Err(format!("the controller's channel gave {} replies to {calls} calls", replies.len())),
        Err(cause) => Err(format!("the controller's channel did not print a list of replies: {cause}")),
    }
}
