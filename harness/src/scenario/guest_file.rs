//! The path and mode of a file on a node.

#[derive(Debug, Clone)]
pub(crate) struct GuestPath(pub(crate) String);

impl std::str::FromStr for GuestPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let has_drive = matches!(text.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\' | b'/', ..]);
        let goes_up = text.split(|c| c == '/' || has_drive && c == '\\').any(|part| part == "..");
        if (text.starts_with('/') || has_drive) && !text.contains('\n') && !goes_up {
            return Ok(Self(text.into()));
        }
        Err(format!("`{text}` must be a full path on the node: it starts with `/` or a drive, and has no `..`"))
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Mode(pub(crate) u32);

impl std::str::FromStr for Mode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mode = u32::from_str_radix(text.trim_start_matches("0o"), 8).ok().filter(|mode| *mode <= 0o7777);
        mode.map(Self).ok_or_else(|| format!("`{text}` is not a file mode, such as 644"))
    }
}
