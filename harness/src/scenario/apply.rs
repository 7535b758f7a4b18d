//! The `apply` action.

use indexmap::IndexMap;
use serde_json::Value;

use super::guest_file::GuestPath;
use crate::tree::{Root, Source};
use crate::yaml::{self, Decode, InputError, Located, Node, decode_variants, record};

record! {
    struct Apply | tree {
        /// A folder, or several, of which the first to have a file wins. A single file, or its text, is applied to
        /// every node.
        tree: Vec<Located<Root>>,
        /// The tree's data, in the same forms.
        pillar: Vec<Located<Root>>,
        /// A git revision to take them from. Default: the files as they are now.
        rev: Option<String>,
        /// The states to apply. Default: all that the tree gives the node.
        states: Vec<String>,
        /// Applies the tree on the node itself, without the controller.
        masterless: bool,
        /// Applies the tree again, and fails on each state that still changes something.
        idempotent: bool,
        /// What to apply first: a git revision, or its own `tree`, `pillar` and `rev`.
        previous: Option<Previous>,
        /// `scratch` leaves `previous` out and `previous` does not, so that a matrix axis can try both.
        start: Option<Located<Start>>,
        /// Where the files go, if the agent is configured to look elsewhere.
        to: Option<Destinations>,
        /// Options that are passed on to the agent's own command.
        options: IndexMap<String, Value>,
    }
}

record! {
    struct WrittenRoot | folder {
        /// A folder, relative to the scenario.
        folder: Option<String>,
        /// A single file, relative to the scenario.
        file: Option<String>,
        /// The content of a file, as it was pasted.
        text: Option<String>,
        /// The content of a file, as YAML.
        data: Option<Node>,
        /// Its path inside the tree. Default for a folder: the top.
        r#as: Option<Located<String>>,
        /// A git revision, in place of the step's.
        rev: Option<String>,
    }
}

/// A path that stands alone may also be a file's, and several lines are a file's text.
impl Decode for Root {
    fn decode(node: &Node) -> Result<Self, InputError> {
        let (WrittenRoot { mut folder, file, text, data, r#as, rev }, place) = (node.decode()?, &node.place);
        let pasted = text.or_else(|| folder.take_if(|text| text.contains('\n') && !node.is_map()));
        if pasted.is_some() && data.is_some() {
            return Err(place.error("this takes one of `text` and `data`"));
        }
        let pasted = pasted.map(|text| (text, format!("the text at {place}")));
        let inline = pasted.or(data.map(|data| (yaml::to_text(&data) + "\n", format!("the data at {place}"))));
        let source = match (folder.map(|it| place.resolve(&it)), file, inline) {
            (Some(file), None, None) if file.is_file() && !node.is_map() => Source::File(file),
            (Some(folder), None, None) => Source::Folder(folder),
            (None, Some(file), None) => Source::File(place.resolve(&file)),
            (None, None, Some((text, origin))) => Source::Text { text, origin },
            _ => return Err(place.error("this takes one of `folder`, `file`, `text` and `data`")),
        };
        if let Some(path) = r#as.as_ref().filter(|path| path.split('/').any(|part| ["", ".", ".."].contains(&part))) {
            return Err(path
                .place
                .error("`as` is a path inside the tree")
                .help("write one such as `web` or `web/init.sls`"));
        }
        Ok(Self { source, rev, path: r#as.map(|path| path.value).unwrap_or_default() })
    }

    fn schema() -> Value {
        WrittenRoot::schema()
    }
}

record! {
    struct Previous | rev {
        /// The git revision to take the files from.
        rev: Option<String>,
        /// Another tree, in place of the step's.
        tree: Vec<Located<Root>>,
        /// Other data, in place of the step's.
        pillar: Vec<Located<Root>>,
    }
}

record! {
    struct Destinations | tree {
        /// The folder on the node for the tree.
        tree: Option<GuestPath>,
        /// The folder on the node for its data.
        pillar: Option<GuestPath>,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Start {
    Scratch,
    Previous,
}

decode_variants!(Start, "start");
