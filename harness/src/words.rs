//! English for messages.

/// As in "1 cell" and "2 cells". The plural is that of the last word.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let ending = if noun.ends_with('s') { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { ending })
}

/// As in "a, b and c".
pub(crate) fn listed<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    match Vec::from_iter(words).split_last() {
        None => String::new(),
        Some((only, [])) => (*only).into(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_is_singular_and_a_list_ends_in_and() {
        let counts = [counted(1, "cell"), counted(0, "kept cell"), counted(2, "process")];
        assert_eq!(counts, ["1 cell", "0 kept cells", "2 processes"]);
        assert_eq!([listed([]), listed(["a"]), listed(["a", "b", "c"])], ["", "a", "a, b and c"]);
    }
}
