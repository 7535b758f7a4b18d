//! A written step's action, where it does not depend on the steps before it.

use super::{Action, Probe};
use crate::agent::Definition;
use crate::scenario::{Expect, Matcher, Restart, Step, Wait};
use crate::template::as_text;
use crate::transport::Upload;
use crate::yaml::{InputError, Located};

const ACTIONS: &str = "install, upgrade, apply, run, on_host, remote, write, copy, check, wait, fault, reboot, restart, service, packages, soak, compare";

/// The step's default name and its action; `None` for one that depends on other steps or nodes.
pub(super) fn plain_action(step: &Located<Step>, agent: &Definition) -> Result<Option<(String, Action)>, InputError> {
    let mut actions = Vec::new();
    let probe = |probe: Probe| (describe(&probe), Action::Probe(probe));
    let has_script =
        step.run.is_some() && step.kill.is_none() || step.wait.as_ref().is_some_and(|wait| wait.run.is_some());
    if let Some(shell) = step.shell.as_ref().filter(|_| !has_script) {
        return Err(shell.place.error("`shell` goes with `run` or `wait`, without `kill`"));
    }
    if step.cache && (step.run.is_none() || step.kill.is_some() || step.expect.is_some()) {
        return Err(step.place.error("`cache` goes with `run`, without `kill` or `expect`"));
    }
    let in_shell = if step.shell.is_some() { Probe::PowerShell } else { Probe::Run };
    match (step.run.clone(), &step.kill) {
        (script, None) => actions.extend(script.map(in_shell).map(probe)),
        (None, Some(kill)) => {
            return Err(kill.place.error("`kill` goes with `run`").help("for the package manager, use `fault`"));
        }
        (Some(_), Some(kill)) if kill.at.contains(&0) => return Err(kill.place.error("`at` counts changes from 1")),
        (Some(script), Some(kill)) => {
            actions.push((format!("kill in {}", kill.r#in.0), Action::Kill { script, kill: kill.value.clone() }));
        }
    }
    let on_host = |script: &String| (format!("on the host: {}", first_line(script)), Action::OnHost(script.clone()));
    actions.extend(step.on_host.as_ref().map(on_host));
    actions.extend(step.remote.clone().map(Probe::Remote).map(probe));
    if let Some(wait) = &step.wait {
        let probe = waited_for(wait, in_shell)?;
        actions.push((format!("wait: {}", describe(&probe)), Action::Wait(probe)));
    }
    if let Some(write) = &step.write {
        let file = Upload::bytes(&write.path.0, write.content.as_str()).mode(write.mode.map_or(0o644, |mode| mode.0));
        actions.push((format!("write {}", write.path.0), Action::Put(vec![file])));
    }
    if let Some(copy) = &step.copy {
        let files = copy.from.uploads(&copy.to.0, copy.mode.map(|mode| mode.0));
        actions.push((format!("copy to {}", copy.to.0), Action::Put(files)));
    }
    actions.extend(step.check.clone().map(|ids| ("check".into(), Action::Check(ids.0))));
    actions.extend(step.fault.clone().map(|fault| (fault.effect.to_string(), Action::Fault(fault))));
    actions.extend(step.reboot.map(|when| ("reboot".into(), Action::Reboot(when))));
    actions.extend(step.restart.map(|what| match what {
        Restart::Service => ("restart the service".into(), Action::RestartService),
        Restart::Node => ("restart the node".into(), Action::RestartNode),
    }));
    actions.extend(
        step.service.map(|state| (format!("have the service {}", <&str>::from(state)), Action::Service(state))),
    );
    actions.extend(step.soak.map(|time| ("soak".into(), Action::Soak(time.0))));

    let others = [
        step.install.is_some(),
        step.upgrade.is_some(),
        step.apply.is_some(),
        step.packages.is_some(),
        step.compare.is_some(),
    ];
    let action = match actions.len() + others.into_iter().filter(|is_there| *is_there).count() {
        0 if step.expect.is_some() => Some(probe(Probe::Look)),
        0 => return Err(step.place.error("this step has no action").help(format!("add one of {ACTIONS}"))),
        1 => actions.pop(),
        _ => {
            return Err(step
                .place
                .error("this step has more than one action")
                .help("start each step with its own `-`"));
        }
    };
    if let Some(expect) = &step.expect {
        if step.on_host.is_some() && (expect.looks_at_node() || expect.comparisons().next().is_some()) {
            return Err(expect
                .place
                .error("`on_host` has only an exit code and output")
                .help("expect the rest in a step of its own"));
        }
        let probe = match &action {
            Some((_, Action::Probe(probe) | Action::Wait(probe))) => probe,
            Some((_, Action::OnHost(script))) => &Probe::Run(script.clone()),
            _ => &Probe::Look,
        };
        validate_expect(expect, probe, step.apply.as_ref().map(|_| agent))?;
    }
    Ok(action)
}

fn first_line(script: &str) -> &str {
    script.trim().lines().next().unwrap_or_default()
}

fn describe(probe: &Probe) -> String {
    match probe {
        Probe::Run(script) | Probe::PowerShell(script) => format!("run {}", first_line(script)),
        Probe::Remote(call) => format!("remote {}", call.call),
        Probe::Look => "expect".into(),
    }
}

fn waited_for(wait: &Located<Wait>, in_shell: fn(String) -> Probe) -> Result<Probe, InputError> {
    match (wait.run.clone(), wait.remote.clone()) {
        (Some(script), None) => Ok(in_shell(script)),
        (None, Some(call)) => Ok(Probe::Remote(call)),
        _ => Err(wait.place.error("`wait` takes either `run` or `remote`")),
    }
}

/// An expectation that could never be looked at would pass without a word, so it is refused.
/// `applier` is the agent, for an `apply` step.
fn validate_expect(expect: &Located<Expect>, probe: &Probe, applier: Option<&Definition>) -> Result<(), InputError> {
    let refuse = |message: &str, help: &str| Err(expect.place.error(message).help(help));
    validate_tests(expect)?;
    if let Some(comparison) = expect.comparisons().next().filter(|_| applier.is_some()) {
        return Err(comparison
            .place
            .error("a tree is not applied twice for `as_before`")
            .help("expect this in a step of its own"));
    }
    let has_catalogs = applier.and_then(|agent| agent.apply.as_ref()).is_some_and(|applier| applier.catalogs);
    if let Some(agent) = applier.filter(|_| expect.catalog.is_some() && !has_catalogs) {
        return refuse(&format!("{} has no catalogs", agent.name), "remove `catalog`");
    }
    let is_agents_exit = has_catalogs && expect.layers().all(|it| it.stdout.is_none() && it.stderr.is_none());
    let has_success = expect.layers().any(|it| it.success.is_some());
    if expect.looks_at_process() && !matches!(probe, Probe::Run(_) | Probe::PowerShell(_)) && !is_agents_exit {
        return refuse(
            "only `run` has an exit code, stdout and stderr",
            "a remote call takes success, equals, contains, matches and absent",
        );
    }
    if has_success && !matches!(probe, Probe::Remote(_)) {
        return refuse("only `remote` has `success`", "a script has `exit`");
    }
    if expect.looks_at_result() && matches!(probe, Probe::Look) {
        return refuse("this step has no result to look at", "it can expect a file, a service or a package");
    }
    if expect.looks_at_report() && applier.is_none() {
        return refuse("only `apply` has `changes` and `catalog`", "a script has `exit`, and a call `success`");
    }
    let tests_something = expect.looks_at_report()
        || expect.looks_at_process()
        || expect.looks_at_result()
        || expect.looks_at_node()
        || has_success;
    if !tests_something || expect.layers().any(|it| it.path.is_some() && it.layers().all(|it| it.matcher().is_empty()))
    {
        return refuse("this tests nothing", "add equals, contains, matches or absent");
    }
    Ok(())
}

fn validate_tests(expect: &Located<Expect>) -> Result<(), InputError> {
    const TESTS: &str = "add equals, contains, matches, absent, below, above or as_before";
    if let Some(empty) = expect.matchers().find(|matcher| matcher.layers().any(Matcher::is_empty)) {
        return Err(empty.place.error("this tests nothing").help(TESTS));
    }
    for wrapped in expect.layers().flat_map(|layer| &layer.not).map(|not| &not.0) {
        if wrapped.looks_at_report() {
            return Err(wrapped.place.error("`changes` and `catalog` name what must be, and take no `not`"));
        }
        if !(wrapped.looks_at_process()
            || wrapped.looks_at_result()
            || wrapped.looks_at_node()
            || wrapped.layers().any(|it| it.success.is_some()))
        {
            return Err(wrapped.place.error("this tests nothing").help(TESTS));
        }
    }
    if let Some(off) = expect.comparisons().find(|comparison| !comparison.value) {
        return Err(off.place.error("`as_before: false` would test nothing").help("write `not: {as_before: true}`"));
    }
    for (layer, exit) in
        expect.layers().flat_map(|it| &it.exit).flat_map(|exit| exit.layers().map(move |layer| (layer, exit)))
    {
        let codes = layer
            .equals
            .iter()
            .flat_map(|codes| codes.as_array().map_or(std::slice::from_ref(&codes.value), Vec::as_slice));
        let is_text_test = layer.matches.is_some() || !layer.contains.is_empty() || !layer.absent.is_empty();
        if is_text_test || codes.into_iter().any(|code| as_text(code).parse::<u32>().is_err()) {
            return Err(exit
                .place
                .error("an exit code is a whole number")
                .help("write one, a list, or a test such as {not: 0}"));
        }
    }
    let is_text_test = |it: &Matcher| {
        it.as_before.is_none()
            && it.below.is_none()
            && it.above.is_none()
            && it.absent.iter().all(|it| !it.is_boolean())
    };
    match expect
        .layers()
        .flat_map(|it| &it.log)
        .find(|log| !log.layers().all(|it| is_text_test(it) && it.equals.is_none()))
    {
        Some(log) => {
            Err(log.place.error("a log is searched for a text").help("use contains, matches or absent, each with one"))
        }
        None => Ok(()),
    }
}
