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
        /// A call that returns the version of the process that answers.
        version: Call,
        /// A call that returns a list of the other jobs that the agent is running.
        jobs: Call,
        /// Runs on the controller for `fault: {refuse}`: with the file as its argument, or with none to lift it.
        refuse: Option<String>,
        /// Says that `command` also takes a call for the controller itself, and one with a `target`.
        on_controller: bool,
        /// What an agent with several controllers needs.
        peers: Option<Peers>,
        /// What a controller needs that connects to another and passes its calls on.
        relay: Option<Relay>,
        /// How a `via` with `sls` is sent. May use `sls.name`, which is unique to the file's content.
        sls: Option<Template<StateFile>>,
    }
}

record! {
    struct Peers {
        /// More settings for such an agent. May use `controller.addresses`.
        config: Template<IndexMap<String, Value>>,
        /// Runs on the first controller, and prints what the others must share with it.
        share: String,
        /// Runs on each of the others, and reads what `share` printed.
        adopt: String,
    }
}

record! {
    struct Relay {
        /// More packages for it.
        packages: Vec<String>,
        /// More settings for it. May use `controller.addresses`.
        config: Template<IndexMap<String, Value>>,
        /// More settings for the controllers that it connects to.
        above: IndexMap<String, Value>,
        /// Runs on it once it serves, and before it is enrolled as an agent would be.
        start: String,
    }
}

record! { struct StateFile {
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
        /// Its positional arguments.
        args: Vec<Value>,
        /// Its named arguments. They keep their type, so a version stays text.
        kwargs: IndexMap<String, Value>,
        /// On a controller: the agents to call, as an expression in its own language. The result has each reply under
        /// its agent's id.
        target: Option<String>,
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
    /// It is no agent, and the calls are for the controller itself.
    pub(crate) is_controller: bool,
}

impl Channel {
    pub(crate) fn request(
        &self,
        Target { id: target, address, slowdown, shared, is_controller }: Target<'_>,
        calls: &[&Call],
        wait: Duration,
        delivery: Delivery,
    ) -> Command {
        let calls: Vec<_> = calls
            .iter()
            .map(|call| {
                let mut sent = json!({"call": call.call, "args": call.args, "kwargs": call.kwargs});
                call.target.iter().for_each(|target| sent["target"] = target.as_str().into());
                sent
            })
            .collect();
        let request = json!({"target": target, "address": address, "pace": slowdown, "shared": shared, "on_controller": is_controller, "timeout": wait.as_secs_f64().ceil() as u64, "resend": delivery == Delivery::UntilAnswered, "calls": calls});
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
