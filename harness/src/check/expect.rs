//! A step's `expect` against what happened. Each function returns the expectations that failed.

use serde_json::Value;
use similar::TextDiff;

use super::shorten;
use crate::agent::channel::Reply;
use crate::command::{Exit, Output};
use crate::platform::facts::{FileState, Package, Service};
use crate::results::Verdict;
use crate::scenario::{Expect, FileExpect, Matcher, PackageExpect, ServiceExpect};
use crate::template::as_text;
use crate::version::{PackageVersion, Scheme, Version};
use crate::yaml::Located;

pub(crate) fn of_script(expect: &Expect, output: &Output) -> Vec<Verdict> {
    let allowed = expect.exit.as_ref().map_or(&[0][..], |codes| codes);
    let mut misses = Vec::new();
    if !matches!(output.exit, Exit::Code(code) if allowed.contains(&code)) {
        let codes: Vec<_> = allowed.iter().map(u32::to_string).collect();
        let miss = Verdict::failed("exit", format!("exit {}", codes.join(" or ")), output.exit.to_string())
            .evidence(output.last_lines());
        misses.push(Verdict { at: expect.exit.as_ref().map(|codes| codes.place.to_string()), ..miss });
    }
    if output.truncated && (expect.stdout.is_some() || expect.stderr.is_some() || expect.looks_at_result()) {
        misses.push(Verdict::error(format!(
            "the output is past the limit of {} MiB, so it cannot be compared",
            Output::LIMIT >> 20
        )));
        return misses;
    }
    for (name, matcher, text) in
        [("stdout", &expect.stdout, &output.stdout), ("stderr", &expect.stderr, &output.stderr)]
    {
        misses.extend(matcher.iter().flat_map(|matcher| test(name, matcher, Some(&text.as_str().into()))));
    }
    if expect.path.is_none() && expect.json.is_empty() {
        misses.extend(of_value(expect, "stdout", &output.stdout.as_str().into()));
    } else {
        match serde_json::from_str(&output.stdout) {
            Ok(value) => misses.extend(of_value(expect, "stdout", &value)),
            Err(_) => misses.push(Verdict::failed("value", "stdout is JSON", shorten(&output.stdout))),
        }
    }
    misses
}

pub(crate) fn of_call(expect: &Expect, reply: Option<&Reply>) -> Vec<Verdict> {
    let Some(reply) = reply else {
        return vec![Verdict::failed("no-return", "the agent answers", "no return: timed out")];
    };
    let word = |success| if success { "success" } else { "failure" };
    let wanted = expect.success.as_ref().is_none_or(|success| success.value);
    if reply.success != wanted {
        let miss = Verdict::failed(
            "call",
            format!("the call reports {}", word(wanted)),
            format!("{}: {}", word(reply.success), shorten(&as_text(&reply.value))),
        );
        return vec![Verdict { at: expect.success.as_ref().map(|success| success.place.to_string()), ..miss }];
    }
    of_value(expect, "the result", &reply.value)
}

fn of_value(expect: &Expect, whole: &str, value: &Value) -> Vec<Verdict> {
    let at = |path: &str, matcher: &Matcher| test(&format!("`{path}`"), matcher, look_up(value, path));
    let mut misses = match &expect.path {
        Some(path) => at(path, &expect.matcher()),
        None => test(whole, &expect.matcher(), Some(value)),
    };
    misses.extend(expect.json.iter().flat_map(|(path, matcher)| at(path, matcher)));
    misses
}

/// `content` is the file's text, where the expectation needs it.
pub(crate) fn of_file(expect: &Located<FileExpect>, found: Option<&FileState>, content: Option<&str>) -> Vec<Verdict> {
    let path = &expect.path.0;
    let miss = |expected: String, observed: &str| {
        Verdict::failed("file", format!("{path} {expected}"), observed).about(path).at(&expect.place)
    };
    let file = match (found, expect.exists.unwrap_or(true)) {
        (Some(file), true) => file,
        (None, false) => return Vec::new(),
        (None, true) => return vec![miss("exists".into(), "it does not")],
        (Some(_), false) => return vec![miss("does not exist".into(), "it does")],
    };
    let owner =
        expect.owner.as_ref().filter(|owner| file.owner != **owner && file.owner.split(':').next() != Some(owner));
    let mode = expect.mode.map(|mode| format!("{:o}", mode.0)).filter(|mode| file.mode != *mode);
    let mut misses: Vec<_> = owner.map(|owner| miss(format!("belongs to {owner}"), &file.owner)).into_iter().collect();
    misses.extend(mode.map(|mode| miss(format!("has the mode {mode}"), &file.mode)));
    misses.extend(expect.content.iter().flat_map(|matcher| test(path, matcher, content.map(Value::from).as_ref())));
    misses
}

/// `signs` say why a reboot is due.
pub(crate) fn of_reboot(wanted: &Located<bool>, signs: &[String]) -> Option<Verdict> {
    let miss = match (wanted.value, signs) {
        (true, []) => Verdict::failed("reboot", "a reboot is due", "none is"),
        (false, [_, ..]) => Verdict::failed("reboot", "no reboot is due", signs.join("; ")),
        _ => return None,
    };
    Some(miss.at(&wanted.place))
}

pub(crate) fn of_service(expect: &Located<ServiceExpect>, service: &Service) -> Vec<Verdict> {
    let active = expect.active.or(expect.enabled.is_none().then_some(true));
    let tests = [("active", active, &service.active), ("enabled", expect.enabled, &service.enabled)];
    let miss = |(state, wanted, actual): (&str, Option<bool>, &String)| {
        let negation = if wanted? { "" } else { "not " };
        (wanted? != (actual == state)).then(|| {
            Verdict::failed("service", format!("{} is {negation}{state}", expect.name), actual)
                .about(&expect.name)
                .at(&expect.place)
        })
    };
    tests.into_iter().filter_map(miss).collect()
}

pub(crate) fn of_package(expect: &Located<PackageExpect>, packages: &[Package]) -> Vec<Verdict> {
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
    (!holds)
        .then(|| {
            Verdict::failed("package", format!("{name} is {expected}"), observed).about(&expect.name).at(&expect.place)
        })
        .into_iter()
        .collect()
}

/// Parts are joined by dots. A key may hold dots too, so every place to cut is tried.
fn look_up<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let child = |key: &str| value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?));
    child(path).or_else(|| path.match_indices('.').find_map(|(dot, _)| look_up(child(&path[..dot])?, &path[dot + 1..])))
}

/// Without the final newline, after which a pattern such as `^$` would always match.
fn plain(value: &Value) -> String {
    as_text(value).trim_end_matches(['\r', '\n']).into()
}

/// Scalars compare as text, so a version is the same whether or not it was quoted.
fn same(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (Value::Array(actual), Value::Array(wanted)) => {
            actual.len() == wanted.len() && actual.iter().zip(wanted).all(|(a, w)| same(a, w))
        }
        (Value::Object(entries), Value::Object(wanted_entries)) => {
            entries.len() == wanted_entries.len() && contains(actual, wanted)
        }
        _ => plain(actual) == plain(wanted),
    }
}

fn contains(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (Value::Array(items), _) => items.iter().any(|item| same(item, wanted)),
        (Value::Object(entries), Value::Object(wanted)) => {
            wanted.iter().all(|(key, value)| entries.get(key).is_some_and(|entry| same(entry, value)))
        }
        (Value::Object(entries), _) => entries.contains_key(&as_text(wanted)),
        _ => as_text(actual).contains(&as_text(wanted)),
    }
}

/// `actual` is `None` where the path leads nowhere.
fn test(subject: &str, matcher: &Matcher, actual: Option<&Value>) -> Vec<Verdict> {
    let observed = actual.map_or("there is no such path".into(), |value| match shorten(&as_text(value)) {
        text if text.is_empty() => "it is empty".into(),
        text => text,
    });
    let miss = |expected: String, place| Verdict::failed("value", format!("{subject} {expected}"), &observed).at(place);
    let show = |value: &Value| shorten(&as_text(value));
    let mut misses = Vec::new();
    if let Some(wanted) = matcher.equals.as_ref().filter(|wanted| !actual.is_some_and(|actual| same(actual, wanted))) {
        misses.push(
            miss(format!("equals {}", show(wanted)), &wanted.place)
                .evidence(actual.map(|actual| difference(wanted, actual)).unwrap_or_default()),
        );
    }
    for wanted in matcher.contains.iter().filter(|wanted| !actual.is_some_and(|actual| contains(actual, wanted))) {
        misses.push(miss(format!("contains {}", show(wanted)), &wanted.place));
    }
    if let Some(pattern) =
        matcher.matches.as_ref().filter(|pattern| !actual.is_some_and(|actual| pattern.is_match(&plain(actual))))
    {
        misses.push(miss(format!("matches {}", pattern.value), &pattern.place));
    }
    for unwanted in &matcher.absent {
        match (&unwanted.value, actual) {
            (Value::Bool(true), Some(_)) => misses.push(miss("is absent".into(), &unwanted.place)),
            (Value::Bool(false), None) => misses.push(miss("is present".into(), &unwanted.place)),
            (Value::Bool(_), _) => {}
            (_, Some(actual)) if !contains(actual, unwanted) => {}
            _ => misses.push(miss(format!("does not contain {}", show(unwanted)), &unwanted.place)),
        }
    }
    misses
}

fn difference(wanted: &Value, actual: &Value) -> Vec<String> {
    let lines =
        |value: &Value| format!("{}\n", value.as_str().map_or_else(|| format!("{value:#}"), Into::into).trim_end());
    let (wanted, actual) = (lines(wanted), lines(actual));
    if wanted.lines().count() < 2 && actual.lines().count() < 2 {
        return Vec::new();
    }
    let diff = TextDiff::from_lines(&wanted, &actual)
        .unified_diff()
        .context_radius(2)
        .header("expected", "observed")
        .to_string();
    diff.lines().take(200).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::tests::yaml;

    fn misses(expect: &str) -> Vec<Verdict> {
        let value = json!({"version": "3006.10", "names": ["a.b", "c"], "pkg.x": {"n": 1}});
        of_call(&yaml(expect).decode().unwrap(), Some(&Reply { success: true, value }))
    }

    #[test]
    fn each_matcher_holds_where_it_should_and_fails_where_it_should_not() {
        for (holds, fails) in [
            ("{path: version, equals: 3006.10}", "{path: version, equals: 3006.1}"),
            ("{path: names, contains: a.b}", "{path: names, contains: a}"),
            ("{contains: {version: 3006.10}}", "{contains: {version: 3007}}"),
            ("{path: version, matches: '^3006'}", "{path: version, matches: '^3007'}"),
            ("{path: names, absent: d}", "{path: names, absent: c}"),
            ("{path: nothing, absent: true}", "{path: names, absent: true}"),
            ("{json: {pkg.x.n: 1, names.1: c}}", "{json: {pkg.x.n: 1, names.1: d}}"),
            ("{success: true}", "{success: false}"),
        ] {
            assert_eq!((misses(holds).len(), misses(fails).len()), (0, 1), "{holds}");
        }
    }

    #[test]
    fn absent_does_not_pass_on_a_mistyped_path_or_a_failed_call() {
        assert_eq!(misses("{path: namez, absent: d}").len(), 1);
        let expect = yaml("{absent: d}").decode().unwrap();
        assert_eq!(of_call(&expect, Some(&Reply { success: false, value: "oops".into() })).len(), 1);
        assert_eq!(of_call(&expect, None).len(), 1);
    }

    #[test]
    fn a_miss_shows_the_difference_and_its_line() {
        let miss = &misses("path: names\nequals: [a.b, d]")[0];
        assert_eq!(miss.at.as_deref(), Some("test.yaml:2"));
        assert!(miss.evidence.contains(&r#"-  "d""#.into()) && miss.evidence.contains(&r#"+  "c""#.into()), "{miss:?}");
    }
}
