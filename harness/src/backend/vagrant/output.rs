//! Reads `--machine-readable`: lines of time, target, type and data, with plain text among them.

pub(super) struct Transcript(pub(super) String);

impl Transcript {
    /// The fields of each line of a type, after its target.
    pub(super) fn records(&self, wanted: &str) -> impl Iterator<Item = (&str, Vec<String>)> {
        let unescape = |field: &str| field.replace("%!(VAGRANT_COMMA)", ",").replace("\\n", "\n").replace("\\r", "");
        self.0.lines().filter_map(move |line| {
            let mut fields = line.split(',');
            let (_time, target) = (fields.next()?.parse::<u64>().ok()?, fields.next()?);
            (fields.next()? == wanted).then(|| (target, fields.map(unescape).collect()))
        })
    }

    /// The class of Vagrant's own error, and its message.
    pub(super) fn error(&self) -> (String, String) {
        match self.records("error-exit").last().map(|(_, fields)| <[String; 2]>::try_from(fields)) {
            Some(Ok([class, message])) => (class, message.trim().into()),
            _ => (String::new(), crate::command::tail(&self.0, 12).join("\n")),
        }
    }
}
