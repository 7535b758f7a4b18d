//! A mistake in a file, shown with its line and a suggestion.

use std::fmt;
use std::sync::Arc;

use super::Located;
use crate::location::Location;

#[derive(Debug)]
pub(super) struct Document {
    /// What a message calls the text: a file's path, or a flag.
    pub(super) name: String,
    pub(super) location: Location,
    pub(super) text: String,
}

#[derive(Clone)]
pub(crate) struct Place {
    pub(super) document: Arc<Document>,
    pub(super) line: usize,
    pub(super) column: usize,
    pub(super) width: usize,
}

impl Place {
    /// The whole of a value given on the command line. Paths in it start at the working folder.
    pub(crate) fn argument(flag: &str, text: &str) -> Self {
        let document = Document { name: flag.into(), location: Location::Disk("argument".into()), text: text.into() };
        Self { document: Arc::new(document), line: 1, column: 1, width: text.chars().count() }
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> InputError {
        InputError { place: Some(self.clone()), ..InputError::new(message) }
    }

    /// "unknown WHAT `NAME`", with the nearest of `known` as the suggestion.
    pub(crate) fn unknown<S: AsRef<str>>(
        &self,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = S>,
    ) -> InputError {
        self.error(format!("unknown {what} `{name}`")).help(suggest(name, known))
    }

    pub(crate) fn holds<T>(&self, value: T) -> Located<T> {
        Located { value, place: self.clone() }
    }

    pub(crate) fn is_in_file_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.document, &other.document)
    }

    /// A path written here is relative to the file that holds it.
    pub(crate) fn resolve(&self, path: &str) -> Location {
        self.document.location.beside(path)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.document.name, self.line)
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct InputError {
    place: Option<Place>,
    message: String,
    help: Option<String>,
}

impl InputError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { place: None, message: message.into(), help: None }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(place) = &self.place {
            write!(f, "\n  --> {place}:{}", place.column)?;
            if let Some(line) = place.document.text.lines().nth(place.line.saturating_sub(1)) {
                let skipped = place.column.saturating_sub(100);
                let shown: String = line.replace('\t', " ").chars().skip(skipped).take(200).collect();
                let indent = place.column.saturating_sub(1 + skipped);
                let width = place.width.min(shown.chars().count().saturating_sub(indent)).max(1);
                write!(f, "\n{:>4} | {shown}\n     | {}{}", place.line, " ".repeat(indent), "^".repeat(width))?;
            }
        }
        match &self.help {
            Some(help) => write!(f, "\n  help: {help}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for InputError {}

/// Names the one of `known` that `name` was probably meant to be, or else all of them.
pub(crate) fn suggest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    let distance = |candidate: &str| strsim::damerau_levenshtein(&name.to_lowercase(), candidate);
    match known.iter().min_by_key(|candidate| distance(candidate)) {
        Some(nearest) if distance(nearest) <= name.len().div_ceil(3) => format!("did you mean `{nearest}`?"),
        Some(_) => format!("expected one of: {}", known.join(", ")),
        None => "none is defined".into(),
    }
}
