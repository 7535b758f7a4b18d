//! A mistake in a file, shown with its line and a suggestion.

use std::fmt;
use std::sync::Arc;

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

    /// The first character that was typed here.
    pub(super) fn first_typed(&self) -> Option<char> {
        self.document.text.lines().nth(self.line.checked_sub(1)?)?.chars().nth(self.column.checked_sub(1)?)
    }

    pub(crate) fn holds<T>(&self, value: T) -> Located<T> {
        Located { value, place: self.clone() }
    }

    pub(crate) fn is_argument(&self, flag: &str, text: &str) -> bool {
        self.document.name == flag && self.document.text == text
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.is_in_file_of(other) && (self.line, self.column) == (other.line, other.column)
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
    /// Those that were found with it.
    more: Vec<InputError>,
}

impl InputError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { place: None, message: message.into(), help: None, more: Vec::new() }
    }

    fn position(&self) -> Option<(&str, usize, usize)> {
        self.place.as_ref().map(|place| (place.document.name.as_str(), place.line, place.column))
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
        self.help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))?;
        self.more.iter().try_for_each(|other| write!(f, "\nerror: {other}"))
    }
}

impl std::error::Error for InputError {}

/// Gathers mistakes, so that one run can report them all. Each is kept once.
#[derive(Default)]
pub(crate) struct Errors(Vec<InputError>);

impl Errors {
    /// More are not shown.
    const MOST: usize = 50;

    /// Returns the value, or notes why there is none.
    pub(crate) fn note<T>(&mut self, outcome: Result<T, InputError>) -> Option<T> {
        outcome.map_err(|error| self.add(error)).ok()
    }

    pub(crate) fn add(&mut self, mut error: InputError) {
        let more = std::mem::take(&mut error.more);
        if self.0.len() < Self::MOST
            && !self.0.iter().any(|known| known.message == error.message && known.position() == error.position())
        {
            self.0.push(error);
        }
        more.into_iter().for_each(|other| self.add(other));
    }

    /// Drops those that point at this very place.
    pub(crate) fn forget(&mut self, place: &Place) {
        self.0.retain(|error| error.position() != place.error("").position());
    }

    /// The error has them all, in the order of their lines.
    pub(crate) fn finish(mut self) -> Result<(), InputError> {
        self.0.sort_by(|a, b| a.position().cmp(&b.position()));
        let mut all = self.0.into_iter();
        all.next().map_or(Ok(()), |first| Err(InputError { more: all.collect(), ..first }))
    }

    /// Like `collect`, but it goes on after an error.
    pub(crate) fn collect<T, C: FromIterator<T>>(
        outcomes: impl IntoIterator<Item = Result<T, InputError>>,
    ) -> Result<C, InputError> {
        let mut errors = Self::default();
        let values = outcomes.into_iter().filter_map(|outcome| errors.note(outcome)).collect();
        errors.finish().map(|()| values)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Located<T> {
    pub(crate) value: T,
    pub(crate) place: Place,
}

impl<T> std::ops::Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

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
