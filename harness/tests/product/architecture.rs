use std::path::{Path, PathBuf};

use regex::Regex;

/// A module may use those of later rows only.
const LAYERS: [&[&str]; 16] = [
    &["cli"],
    &["run", "report"],
    &["plan", "check"],
    &["scenario"],
    &["agent", "packages", "tree"],
    &["image"],
    &["backend", "platform"],
    &["transport", "secrets", "event"],
    &["template"],
    &["yaml"],
    &["cache", "cores", "state", "results"],
    &["location"],
    &["host"],
    &["command"],
    &["shell"],
    &["version"],
];

/// Each source file below `src`, without its tests.
fn sources() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut folders, mut files) = (vec![root.clone()], Vec::new());
    while let Some(folder) = folders.pop() {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().unwrap() == "rs" && !path.to_string_lossy().ends_with("tests.rs") {
                let text = std::fs::read_to_string(&path).unwrap();
                files
                    .push((path.strip_prefix(&root).unwrap().into(), text.split("mod tests {").next().unwrap().into()));
            }
        }
    }
    files
}

#[test]
fn imports_point_down() {
    let layer = |module: &str| {
        LAYERS.iter().position(|row| row.contains(&module)).unwrap_or_else(|| panic!("{module} has no layer"))
    };
    let import = Regex::new(r"crate::(\w+|\{[\w, ]+\})").unwrap();
    for (path, text) in
        sources().iter().filter(|(path, _)| !["lib.rs", "main.rs"].map(Path::new).contains(&path.as_path()))
    {
        let own = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        for found in import.captures_iter(text) {
            for used in found[1].trim_matches(['{', '}']).split(", ") {
                assert!(used == own || layer(used) > layer(own), "{} uses {used}", path.display());
            }
        }
    }
}

#[test]
fn only_the_docker_backend_names_bollard_and_no_module_names_an_agent() {
    let agent = Regex::new(r"(?i)\b(salt|puppet)\b").unwrap();
    for (path, text) in sources() {
        assert!(!text.contains("bollard") || path.starts_with("backend/docker"), "{}", path.display());
        assert!(!agent.is_match(&text), "{}", path.display());
    }
}
