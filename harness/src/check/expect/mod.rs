//! A step's `expect` against what happened. Each function adds the expectations that failed to a tally.

mod tally;
#[cfg(test)]
mod tests;
mod values;

use serde_json::Value;

use super::shorten;
use crate::agent::channel::Reply;
use crate::command::{Exit, Output};
use crate::platform::facts::{Facts, FileState, Package, Service};
use crate::results::Verdict;
use crate::scenario::{Expect, FileExpect, Matcher, PackageExpect, ServiceExpect};
use crate::template::as_text;
use crate::version::{PackageVersion, Scheme, Version};
use crate::yaml::Located;
pub(crate) use tally::{Earlier, Tally};
use values::look_up;

/// Sets the tally to the sense of the tests that stand under this many `not`s.
pub(crate) fn in_layer(tally: &mut Tally, depth: usize) -> &mut Tally {
    tally.is_negated = depth % 2 == 1;
    tally
}

pub(crate) fn of_script(tally: &mut Tally, expect: &Expect, output: &Output) {
    let failure = || Verdict::failed("exit", "exit 0", output.exit.to_string()).evidence(output.last_lines());
    match output.exit {
        Exit::Code(code) if expect.layers().any(|it| it.exit.is_some()) => {
            of_exit(tally, expect, code, &output.last_lines())
        }
        Exit::Code(0) => {}
        Exit::Code(_) => tally.misses.push(failure()),
        Exit::TimedOut => tally.misses.push(Verdict { expected: Some("it ends in time".into()), ..failure() }),
    }
    if output.truncated
        && (expect.layers().any(|it| it.stdout.is_some() || it.stderr.is_some()) || expect.looks_at_result())
    {
        let limit = Output::LIMIT >> 20;
        return tally
            .misses
            .push(Verdict::error(format!("the output is past the limit of {limit} MiB, so it cannot be compared")));
    }
    for (depth, layer) in expect.layers().enumerate() {
        for (name, matcher, text) in
            [("stdout", &layer.stdout, &output.stdout), ("stderr", &layer.stderr, &output.stderr)]
        {
            matcher.iter().for_each(|matcher| in_layer(tally, depth).test(name, matcher, Some(&text.as_str().into())));
        }
    }
    if expect.layers().all(|it| it.path.is_none() && it.json.is_empty()) {
        return of_value(tally, expect, "stdout", &output.stdout.as_str().into());
    }
    match serde_json::from_str(&output.stdout) {
        Ok(value) => of_value(tally, expect, "stdout", &value),
        Err(_) => tally.misses.push(Verdict::failed("value", "stdout is JSON", shorten(&output.stdout))),
    }
}

pub(crate) fn of_exit(tally: &mut Tally, expect: &Expect, code: u32, evidence: &[String]) {
    for (depth, layer) in expect.layers().enumerate() {
        layer.exit.iter().for_each(|matcher| in_layer(tally, depth).test_exit(matcher, code, evidence));
    }
}

pub(crate) fn of_call(tally: &mut Tally, expect: &Expect, reply: Option<&Reply>) {
    let Some(reply) = reply else {
        return tally.misses.push(Verdict::failed("no-return", "the agent answers", "no return: timed out"));
    };
    let word = |success| if success { "success" } else { "failure" };
    let written = expect.layers().enumerate().find_map(|(depth, it)| Some((it.success.as_ref()?, depth % 2 == 1)));
    let wanted = written.is_none_or(|(success, is_negated)| success.value != is_negated);
    if reply.success != wanted && !(tally.is_before && written.is_some()) {
        let observed = format!("{}: {}", word(reply.success), shorten(&as_text(&reply.value)));
        let miss = Verdict::failed("call", format!("the call reports {}", word(wanted)), observed);
        return tally.misses.push(Verdict { at: written.map(|(success, _)| success.place.to_string()), ..miss });
    }
    of_value(tally, expect, "the result", &reply.value)
}

fn of_value(tally: &mut Tally, expect: &Expect, whole: &str, value: &Value) {
    let mut path = None;
    for (depth, layer) in expect.layers().enumerate() {
        path = layer.path.as_ref().or(path);
        let tally = in_layer(tally, depth);
        match path {
            Some(path) => tally.test(&format!("`{path}`"), &layer.matcher(), look_up(value, path)),
            None => tally.test(whole, &layer.matcher(), Some(value)),
        }
        layer.json.iter().for_each(|(path, matcher)| tally.test(&format!("`{path}`"), matcher, look_up(value, path)));
    }
}

/// What the agent has logged since its logs were marked. The error says why not all of it could be read.
pub(crate) fn logged(facts: &Facts) -> Result<String, String> {
    match facts.log_gaps.as_ref()?.as_slice() {
        [] => Ok([facts.agent_log.clone()?, facts.journal.clone()?].concat()),
        gaps => Err(gaps.join("; ")),
    }
}

pub(crate) fn of_log(tally: &mut Tally, matcher: &Located<Matcher>, logged: &Result<String, String>) {
    let text = match logged {
        Ok(text) => text,
        Err(why) => {
            return tally.cannot_judge(Verdict::failed("log", "the whole log can be read", why).at(&matcher.place));
        }
    };
    let first = tally.misses.len();
    tally.test("the log", matcher, Some(&text.as_str().into()));
    // The line that was found says more than the two ends of the log.
    for miss in &mut tally.misses[first..] {
        miss.problems[0].text = match (miss.evidence.first(), text.trim_end().lines().count()) {
            (Some(found), _) => shorten(found),
            (None, 1) => shorten(text),
            (None, count) => format!("it has {count} other lines"),
        };
    }
}

/// `content` is the file's text, where the expectation needs it.
pub(crate) fn of_file(
    tally: &mut Tally,
    expect: &Located<FileExpect>,
    found: Option<&FileState>,
    content: Option<&str>,
) {
    let (path, wanted) = (&expect.path.0, expect.exists.unwrap_or(true));
    let miss = |expected: String, observed: &str| {
        Verdict::failed("file", format!("{path} {expected}"), observed).about(path).at(&expect.place)
    };
    let existence = miss(
        if wanted { "exists" } else { "does not exist" }.into(),
        if found.is_some() { "it does" } else { "it does not" },
    );
    if !wanted || expect.owner.is_none() && expect.mode.is_none() && expect.content.is_none() {
        return tally.judge(found.is_some() == wanted, existence);
    }
    let Some(file) = found else {
        let is_needed =
            !tally.is_before || expect.content.iter().flat_map(|it| it.layers()).any(|it| it.as_before.is_some());
        return tally.misses.extend(is_needed.then_some(existence));
    };
    if let Some(owner) = &expect.owner {
        let holds = file.owner == *owner || file.owner.split(':').next() == Some(owner);
        tally.judge(holds, miss(format!("belongs to {owner}"), &file.owner));
    }
    if let Some(mode) = expect.mode.map(|mode| format!("{:o}", mode.0)) {
        tally.judge(file.mode == mode, miss(format!("has the mode {mode}"), &file.mode));
    }
    expect.content.iter().for_each(|matcher| tally.test(path, matcher, content.map(Value::from).as_ref()));
}

/// `signs` say why a reboot is due.
pub(crate) fn of_reboot(tally: &mut Tally, wanted: &Located<bool>, signs: &[String]) {
    let expected = if wanted.value { "a reboot is due" } else { "no reboot is due" };
    let observed = if signs.is_empty() { "none is".into() } else { signs.join("; ") };
    tally.judge(wanted.value != signs.is_empty(), Verdict::failed("reboot", expected, observed).at(&wanted.place));
}

pub(crate) fn of_service(tally: &mut Tally, expect: &Located<ServiceExpect>, service: &Service) {
    let active = expect.active.or(expect.enabled.is_none().then_some(true));
    for (state, wanted, actual) in [("active", active, &service.active), ("enabled", expect.enabled, &service.enabled)]
    {
        let Some(wanted) = wanted else { continue };
        let miss = Verdict::failed(
            "service",
            format!("{} is {}{state}", expect.name, if wanted { "" } else { "not " }),
            actual,
        );
        tally.judge(wanted == (actual == state), miss.about(&expect.name).at(&expect.place));
    }
}

pub(crate) fn of_package(tally: &mut Tally, expect: &Located<PackageExpect>, packages: &[Package]) {
    let found = packages.iter().find(|package| package.name == expect.name);
    let has_version = |package: &Package| {
        expect.version.as_ref().is_none_or(|wanted| {
            package.version == *wanted
                || Version::of_package(PackageVersion::new(Scheme::Dpkg, &package.version)).is_called(wanted)
        })
    };
    let (holds, expected) = match expect.installed.unwrap_or(true) {
        true => (found.is_some_and(|package| package.trouble.is_none() && has_version(package)), "installed"),
        false => (found.is_none(), "not installed"),
    };
    let observed = found.map_or("it is not installed".into(), |package| {
        format!("{} is {}", package.version, package.trouble.as_deref().unwrap_or("installed"))
    });
    let name =
        [Some(&expect.name), expect.version.as_ref()].into_iter().flatten().cloned().collect::<Vec<_>>().join(" ");
    let miss = Verdict::failed("package", format!("{name} is {expected}"), observed);
    tally.judge(holds, miss.about(&expect.name).at(&expect.place));
}
