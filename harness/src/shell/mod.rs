//! Quoting for a POSIX shell, for commands that are shown to people or sent as one line.

pub(crate) mod cmd;
pub(crate) mod powershell;

pub(crate) fn quote(word: &str) -> String {
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Whether a character needs no quoting inside a word. Cell ids are made of these.
pub(crate) fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._+@,-/=:".contains(c)
}

pub(crate) fn join<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::version::tests::seeded())]
        #[test]
        fn a_real_shell_reads_back_the_words(words in prop::collection::vec("[ -~\n\té]{0,12}", 1..4)) {
            let script = format!(r"printf '%s\0' {}", super::join(&words));
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), words.join("\0") + "\0");
        }
    }
}
