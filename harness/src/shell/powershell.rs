//! Quoting for PowerShell.

use base64::Engine;

/// PowerShell takes each of these for a single quote.
const QUOTES: [char; 5] = ['\'', '‘', '’', '‚', '‛'];

pub(crate) fn quote(text: &str) -> String {
    let doubled = text.chars().flat_map(|c| std::iter::repeat_n(c, if QUOTES.contains(&c) { 2 } else { 1 }));
    format!("'{}'", String::from_iter(doubled))
}

/// A line that runs `argv` and exits as it does, whether cmd or PowerShell reads it. PowerShell's own way to
/// start a program would drop quotes from the arguments.
pub(crate) fn line_for_any_shell(argv: &[String]) -> String {
    let arguments = match &argv[1..] {
        [] => String::new(),
        words => format!(" -ArgumentList {}", quote(&super::cmd::arguments(words))),
    };
    let script =
        format!("exit (Start-Process -NoNewWindow -Wait -PassThru -FilePath {}{arguments}).ExitCode", quote(&argv[0]));
    let bytes: Vec<u8> = script.encode_utf16().flat_map(u16::to_le_bytes).collect();
    format!("powershell -NoProfile -EncodedCommand {}", base64::engine::general_purpose::STANDARD.encode(bytes))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const AWKWARD: &str = "[a \"'‘’‚‛“`$;#@{}()\\\\\né]{0,8}";

    proptest! {
        #![proptest_config(crate::version::tests::seeded())]
        #[test]
        fn no_quote_inside_a_literal_stands_alone(text in AWKWARD) {
            let (quoted, mut read) = (quote(&text), String::new());
            let mut letters = quoted[1..quoted.len() - 1].chars();
            while let Some(c) = letters.next() {
                prop_assert!(!QUOTES.contains(&c) || letters.next() == Some(c));
                read.push(c);
            }
            prop_assert_eq!(read, text);
        }
    }

    #[test]
    #[ignore = "slow: `scripts/test-slow windows` runs it"]
    fn real_powershell_reads_back_the_words() {
        let pwsh = |arguments: &[&str]| {
            std::process::Command::new("pwsh")
                .arg("-NoProfile")
                .args(arguments)
                .env("POWERSHELL_TELEMETRY_OPTOUT", "1")
                .output()
                .unwrap()
        };
        let words = crate::version::tests::sample(prop::collection::vec(AWKWARD, 200));
        let script: String = words.iter().map(|word| format!("[Console]::Write({} + '|')\n", quote(word))).collect();
        assert_eq!(String::from_utf8(pwsh(&["-Command", &script]).stdout).unwrap(), words.join("|") + "|");

        // On Linux too, .NET splits a command line by the rules of Windows.
        let start = ["sh", "-c", r#"printf '%s|' "$@"; exit 7"#, "sh"].map(String::from);
        let line = line_for_any_shell(&[&start[..], &words].concat());
        let output = pwsh(&line.split(' ').skip(2).collect::<Vec<_>>());
        assert_eq!((output.status.code(), String::from_utf8(output.stdout).unwrap()), (Some(7), words.join("|") + "|"));
    }
}
