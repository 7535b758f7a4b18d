//! Quoting for Windows, where a line is read twice: by cmd, and then by the program's own C runtime.

use std::sync::LazyLock;

use regex::Regex;

/// For the C runtime. Of `NAME=value` only the value is quoted, which msiexec insists on.
fn argument(word: &str) -> String {
    let name = word.split_once('=').map(|(name, _)| name);
    let name = name.filter(|name| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    let (start, value) = word.split_at(name.map_or(0, |name| name.len() + 1));
    if !value.is_empty() && value.chars().all(|c| c.is_ascii_alphanumeric() || r"._-/\:*+".contains(c)) {
        return word.into();
    }
    // A backslash is special only in a row that ends at a quote.
    let (mut quoted, mut backslashes) = (format!("{start}\""), 0);
    for c in value.chars() {
        if c == '"' {
            quoted += &"\\".repeat(backslashes + 1);
        }
        backslashes = if c == '\\' { backslashes + 1 } else { 0 };
        quoted.push(c);
    }
    quoted + &"\\".repeat(backslashes) + "\""
}

/// What a program gets as its command line.
pub(crate) fn arguments<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    words.into_iter().map(|word| argument(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// A line of a batch file that cmd passes on as `text`, which has no line break.
pub(crate) fn escape(text: &str) -> String {
    static HOLDS_A_QUOTE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"^"([^"\\]|\\[^"])*\\"([^"\\]|\\.)*""#).expect("a valid pattern"));
    let (mut line, mut is_quoted, mut hidden_until) = (String::new(), false, 0);
    for (at, c) in text.char_indices() {
        // To cmd every quote counts, also one behind a backslash. So it sees none of such a word's, or the rest of
        // the line might be quoted.
        if c == '"' && !is_quoted && at >= hidden_until {
            hidden_until = at + HOLDS_A_QUOTE.find(&text[at..]).map_or(0, |word| word.end());
        }
        match c {
            '"' if at < hidden_until => line.push('^'),

            '"' => is_quoted = !is_quoted,
            '%' => line.push('%'),
            '^' | '&' | '|' | '<' | '>' | '(' | ')' if !is_quoted => line.push('^'),
            _ => {}
        }
        line.push(c);
    }
    line
}

pub(crate) fn join<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    escape(&arguments(words))
}

/// The batch script with a look at the exit code after each command, which is what `sh -e` does. A command is left
/// to the script where that handles its failure: with `||`, or with a next line that reads `errorlevel`.
pub(crate) fn stopping_at_failure(script: &str) -> String {
    let (mut commands, mut depth, mut is_continued) = (Vec::<String>::new(), 0usize, false);
    for line in script.lines().filter(|line| !line.trim().is_empty()) {
        let (text, is_joined) = (line.trim(), depth > 0 || is_continued);
        match commands.last_mut().filter(|_| is_joined) {
            Some(last) => *last += &format!("\n{line}"),
            None => commands.push(line.into()),
        }
        depth = depth.saturating_sub(usize::from(text.starts_with(')')))
            + usize::from(text.ends_with('(') && !text.ends_with("^("));
        is_continued = text.ends_with('^');
    }
    let reads_code = |command: &String| command.to_lowercase().contains("errorlevel");
    let guarded = commands.iter().enumerate().map(|(at, command)| match commands.get(at + 1) {
        None => command.clone(),
        Some(next) if reads_code(next) => format!("{command}\n"),
        // Most of cmd's own commands leave the last code standing, so a failure that was handled is cleared.
        Some(_) if reads_code(command) || command.contains("||") => format!("{command}\ncmd /d /c exit 0\n"),
        Some(_) => format!("{command}\nif not \"%errorlevel%\"==\"0\" exit /b %errorlevel%\n"),
    });
    guarded.collect()
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::prelude::*;

    pub(crate) const AWKWARD: &str = r#"[a= "\\^&|<>()%!;,'é]{0,8}"#;

    /// What cmd makes of a batch file's line. `None` if it would expand or redirect anything, or a quote stays open.
    fn as_cmd_reads(line: &str) -> Option<String> {
        let parts: Vec<_> = line.split("%%").collect();
        if parts.iter().any(|part| part.contains('%')) {
            return None;
        }
        let (line, mut passed, mut is_quoted) = (parts.join("%"), String::new(), false);
        let mut letters = line.chars();
        while let Some(c) = letters.next() {
            is_quoted ^= c == '"';
            match c {
                '^' if !is_quoted => passed.push(letters.next()?),
                '&' | '|' | '<' | '>' | '(' | ')' if !is_quoted => return None,
                _ => passed.push(c),
            }
        }
        (!is_quoted).then_some(passed)
    }

    /// By Microsoft's rules in "Parsing C command-line arguments".
    fn as_a_program_reads(line: &str) -> Vec<String> {
        let (mut words, mut is_quoted, mut backslashes) = (vec![String::new()], false, 0);
        for c in line.chars() {
            let word = words.last_mut().unwrap();
            match c {
                '"' => {
                    word.truncate(word.len() - backslashes + backslashes / 2);
                    if backslashes % 2 == 1 { word.push(c) } else { is_quoted = !is_quoted }
                }
                ' ' if !is_quoted => words.push(String::new()),
                _ => word.push(c),
            }
            backslashes = if c == '\\' { backslashes + 1 } else { 0 };
        }
        words
    }

    #[test]
    fn an_installers_property_keeps_its_name_outside_the_quotes() {
        assert_eq!(
            super::join(["/i", r"C:\a b.msi", "DIR=C:\\a b", "EMPTY="]),
            r#"/i "C:\a b.msi" DIR="C:\a b" EMPTY="""#
        );
    }

    #[test]
    fn each_command_is_guarded_unless_the_script_handles_its_failure() {
        let shape = |script| {
            super::stopping_at_failure(script)
                .replace("if not \"%errorlevel%\"==\"0\" exit /b %errorlevel%", "GUARD")
                .replace("cmd /d /c exit 0", "CLEAR")
                .replace('\n', " / ")
        };
        assert_eq!(
            shape("a\n\nb ^\n c\nif x (\nd\n) else (\ne\n)\nf"),
            "a / GUARD / b ^ /  c / GUARD / if x ( / d / ) else ( / e / ) / GUARD / f"
        );
        assert_eq!(shape("a || b\nc\nif errorlevel 1 d\ne"), "a || b / CLEAR / c / if errorlevel 1 d / CLEAR / e");
    }

    proptest! {
        #![proptest_config(crate::version::tests::seeded())]
        #[test]
        fn words_come_through_cmd_and_the_c_runtime_whole(words in prop::collection::vec(AWKWARD, 1..4)) {
            prop_assert_eq!(as_cmd_reads(&super::join(&words)).map(|line| as_a_program_reads(&line)), Some(words));
        }
    }
}
