//! `${{ secrets.NAME }}`: values from the environment, masked in everything that is written.

use std::sync::{LazyLock, PoisonError, RwLock};

use indexmap::IndexMap;
use regex::Regex;
use serde_json::Value;

use crate::template::Variables;
use crate::yaml::{InputError, Kind, Located, Node};

const MASK: &str = "***";

/// Longest first.
static FORMS: RwLock<Vec<String>> = RwLock::new(Vec::new());

#[derive(Debug, Clone, Default)]
pub(crate) struct Secrets(IndexMap<String, Located<Option<String>>>);

impl Secrets {
    /// Looks up every secret that the document names.
    pub(crate) fn named_in(node: &Node) -> Self {
        let mut secrets = Self::default();
        secrets.collect(node);
        secrets
    }

    fn collect(&mut self, node: &Node) {
        static USE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$\{\{\s*secrets\.(\w+)\s*\}\}").expect("a valid pattern"));
        match &node.kind {
            Kind::Text(text) => {
                remember_logins(text);
                for found in USE.captures_iter(text) {
                    let value = std::env::var(&found[1]).ok().filter(|value| !value.is_empty());
                    value.iter().for_each(|value| remember(value));
                    self.0.entry(found[1].into()).or_insert(node.place.holds(value));
                }
            }
            Kind::List(items) => items.iter().for_each(|item| self.collect(item)),
            Kind::Map(entries) => entries.iter().for_each(|(_, value)| self.collect(value)),
            _ => {}
        }
    }

    /// Listing and validating work without the values; running does not.
    pub(crate) fn require_all(&self) -> Result<(), InputError> {
        match self.0.iter().find(|(_, secret)| secret.is_none()) {
            Some((name, secret)) => Err(secret
                .place
                .error(format!("the secret `{name}` has no value"))
                .help(format!("set {name} in the environment"))),
            None => Ok(()),
        }
    }

    pub(crate) fn add_to(&self, variables: Variables) -> Variables {
        self.0.iter().fold(variables, |all, (name, secret)| {
            all.with(format!("secrets.{name}"), secret.as_deref().unwrap_or("unset"))
        })
    }
}

/// Output is often cut into lines or quoted before it is written, so those forms are masked too.
fn remember(secret: &str) {
    let mut forms = FORMS.write().unwrap_or_else(PoisonError::into_inner);
    for line in secret.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let json = Value::from(line).to_string();
        forms.extend([
            line.into(),
            json[1..json.len() - 1].into(),
            line.replace('\'', r"'\''"),
            line.replace('\'', "''"),
            line.escape_debug().to_string(),
            crate::shell::cmd::escape(line),
        ]);
    }
    forms.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    forms.dedup();
}

/// The user's name and password in an address.
static LOGIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i)\b((?:https?|ftps?|socks5h?)://)([^/\s"]+)@"#).expect("a valid pattern"));

/// From now on, also masks the password of each address in the text where it stands alone.
pub(crate) fn remember_logins(text: &str) {
    // A very short one would garble the output, and so give itself away.
    let passwords = LOGIN.captures_iter(text).filter_map(|found| found.get(2)?.as_str().rsplit(':').next());
    passwords.filter(|password| password.len() >= 8 && !password.contains("${{")).for_each(remember);
}

pub(crate) fn mask_logins(text: &str) -> String {
    LOGIN.replace_all(text, format!("${{1}}{MASK}@")).into()
}

pub(crate) fn appear_in(text: &str) -> bool {
    mask(text) != text
}

/// Of every login in an address, and of every secret that this process has looked up, since a message can come from any layer.
pub(crate) fn mask(text: &str) -> String {
    FORMS
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .iter()
        .fold(mask_logins(text), |text, form| text.replace(form, MASK))
}
