use serde_json::json;

use super::*;
use crate::plan::tests::yaml;

fn called(tally: &mut Tally, expect: &str, reply: Option<Reply>) -> Vec<Verdict> {
    of_call(tally, &yaml(expect).decode().unwrap(), reply.as_ref());
    std::mem::take(&mut tally.misses)
}

fn misses(expect: &str) -> Vec<Verdict> {
    let value = json!({"version": "3006.10", "names": ["a.b", "c"], "pkg.x": {"n": 1}});
    called(&mut Tally::default(), expect, Some(Reply { success: true, value }))
}

fn ran(tally: &mut Tally, expect: &str, exit: Exit, stdout: &str) -> Vec<String> {
    let output = Output { exit, stdout: stdout.into(), stderr: String::new(), bytes: Vec::new(), truncated: false };
    of_script(tally, &yaml(expect).decode().unwrap(), &output);
    let text =
        |miss: Verdict| format!("{} | {} {}", miss.expected.clone().unwrap(), miss.text(), miss.evidence.join(" "));
    tally.misses.drain(..).map(text).collect()
}

#[test]
fn each_matcher_holds_where_it_should_and_fails_where_it_should_not_and_not_swaps_the_two() {
    for (holds, fails) in [
        ("{path: version, equals: 3006.10}", "{path: version, equals: 3006.1}"),
        ("{path: names, contains: a.b}", "{path: names, contains: a}"),
        ("{contains: {version: 3006.10}}", "{contains: {version: 3007}}"),
        ("{path: version, matches: '^3006'}", "{path: version, matches: '^3007'}"),
        ("{path: names, absent: d}", "{path: names, absent: c}"),
        ("{path: nothing, absent: true}", "{path: names, absent: true}"),
        ("{json: {pkg.x.n: 1}}", "{json: {names.1: d}}"),
        ("{path: pkg.x.n, below: 1.5}", "{path: pkg.x.n, below: 1}"),
        ("{path: pkg.x.n, above: -1}", "{path: pkg.x.n, above: 1}"),
        ("{path: pkg.x.n, not: 2}", "{json: {pkg.x.n: {not: {below: 2}}}}"),
        ("{success: true}", "{success: false}"),
    ] {
        let counts = [holds, fails, &format!("not: {fails}"), &format!("not: {holds}")].map(|it| misses(it).len());
        assert_eq!(counts, [0, 1, 0, 1], "{holds}");
    }
    assert_eq!(misses("{path: names, not: {contains: [c, d]}}").len(), 1);
}

#[test]
fn nothing_passes_on_a_mistyped_path_a_failed_call_or_text_in_place_of_a_number() {
    for test in ["{path: namez, absent: d}", "{path: namez, equals: d}", "{path: names, below: 5}", "{as_before: true}"]
    {
        assert_eq!([test, &format!("not: {test}")].map(|it| misses(it).len()), [1, 1], "{test}");
    }
    for reply in [Some(Reply { success: false, value: "oops".into() }), None] {
        assert_eq!(called(&mut Tally::default(), "{not: {contains: d}}", reply).len(), 1);
    }
    for stdout in ["", "inf", "NaN", "3 files", "1\n2"] {
        assert!(
            ran(&mut Tally::default(), "below: 50", Exit::Code(0), stdout)[0].contains("it is no number"),
            "{stdout}"
        );
    }
}

#[test]
fn any_failing_exit_is_not_0_and_a_time_out_is_no_exit() {
    for expect in ["exit: {not: 0}", "not: {exit: 0}", "exit: {above: 0}", "exit: {not: [0, 1]}", "exit: [2, 3]"] {
        let counts = [Exit::Code(2), Exit::Code(0), Exit::TimedOut]
            .map(|exit| ran(&mut Tally::default(), expect, exit, "").len());
        assert_eq!(counts, [0, 1, 1], "{expect}");
    }
}

#[test]
fn as_before_shows_both_values_or_a_diff_and_needs_a_first_run_that_worked() {
    let compared = |exit, before: &str, after: &str| {
        let mut tally = Tally { is_before: true, ..Tally::default() };
        let first = ran(&mut tally, "{as_before: true, contains: x}", Exit::Code(exit), before);
        tally.is_before = false;
        [first, ran(&mut tally, "as_before: true", Exit::Code(0), after)].concat()
    };
    assert!(compared(0, "a\n", "a").is_empty());
    assert_eq!(compared(0, "a", "b"), ["stdout is as before the hop: a | b "]);
    assert!(compared(0, "a\nb", "a\nc")[0].ends_with("--- before +++ after @@ -1,2 +1,2 @@  a -b +c"));
    assert_eq!(compared(1, "", ""), ["exit 0 | exit 1 "]);
}

#[test]
fn a_log_that_could_not_be_read_fails_and_a_line_that_is_found_is_shown() {
    let said = |expect: &str, logged: Result<&str, &str>| {
        let mut tally = Tally::default();
        of_log(&mut tally, &yaml(expect).decode().unwrap(), &logged.map(Into::into).map_err(Into::into));
        tally.misses.iter().map(Verdict::text).collect::<String>()
    };
    assert_eq!(said("absent: Traceback", Ok("a\nb")), "");
    assert_eq!(said("absent: Traceback", Ok("a\nx Traceback\nb")), "x Traceback");
    assert_eq!(said("absent: Traceback", Ok("x Traceback\n")), "x Traceback");
    assert_eq!(said("contains: started", Ok("a\nb")), "it has 2 other lines");
    assert_eq!(said("not: {contains: Traceback}", Err("it does not exist")), "it does not exist");
}

#[test]
fn a_miss_shows_the_difference_and_its_line() {
    let miss = &misses("path: names\nequals: [a.b, d]")[0];
    assert_eq!(miss.at.as_deref(), Some("test.yaml:2"));
    assert!(miss.evidence.contains(&r#"-  "d""#.into()) && miss.evidence.contains(&r#"+  "c""#.into()), "{miss:?}");
}

#[test]
fn what_is_found_in_the_middle_of_a_long_text_is_shown() {
    let text = format!("{0}sesame{0}", "é ".repeat(200));
    for expect in ["absent: sesame", "not: {matches: ses.me}"] {
        let said = ran(&mut Tally::default(), expect, Exit::Code(0), &text).concat();
        assert!(said.contains("é sesameé"), "{said}");
    }
}
