//! The lines in which two versions of a configuration file differ, without the secrets that they may hold.

use std::sync::LazyLock;

use regex::Regex;
use similar::{ChangeTag, TextDiff};

const MOST_LINES: usize = 40;

/// Of a private file, which not everyone may read, only the names of its settings are shown.
pub(super) fn changed_lines(path: &str, old: &str, new: &str, is_private: bool) -> Vec<String> {
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(old, new);
    let changed = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
    let lines = changed.map(|change| format!("{}{}", change.tag(), masked(change.value().trim_end(), is_private)));
    [format!("--- {path}")].into_iter().chain(lines.take(MOST_LINES)).collect()
}

pub(super) fn masked(line: &str, is_private: bool) -> String {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let named_secret =
            r#"(?i)((?:pass|pwd|secret|token|key|credential|auth|bearer|community|dsn)[[:word:].-]*["']?[\s:=>]+)\S.*"#;
        [r"^\s*[[:alpha:]][[:word:].-]{0,40}\s*[:=]", named_secret, r"[[:alnum:]+=_-]{24,}|^[[:alnum:]+/=]{16,}$"]
            .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [setting, named_secret, long_word] = &*PATTERNS;
    match is_private {
        true => format!("{}***", setting.find(line).filter(|_| !line.ends_with('=')).map_or("", |name| name.as_str())),
        false => long_word.replace_all(&named_secret.replace(&crate::secrets::mask(line), "$1***"), "***").into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_shows_settings_and_no_secret() {
        let old =
            "same\nsite: ours\ndb_password = hunter2\nurl: https://me:hunter2@db\nMIIEvQIBADANBgkqhkiG9w0/BAQEFAASC\n";
        let shown = ["--- /a", "-site: ours", "-db_password = ***", "-url: https://***@db", "-***", "+port 1"];
        assert_eq!(changed_lines("/a", old, "same\nport 1\n", false), shown);
        assert_eq!(
            changed_lines("/a", "site: ours\nhunter2\naHVudGVyMg==\n", "", true),
            ["--- /a", "-site:***", "-***", "-***"]
        );
    }
}
