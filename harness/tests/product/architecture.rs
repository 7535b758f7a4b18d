use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

/// A module may use those of later rows only.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["session"],
    &["schedule", "report"],
    &["step"],
    &["testbed"],
    &["node"],
    &["guest"],
    &["outcome"],
    &["plan", "check"],
    &["scenario", "observe"],
    &["agent", "packages", "tree"],
    &["image"],
    &["backend", "platform"],
    &["transport", "secrets", "event"],
    &["template"],
    &["yaml"],
    &["cache", "cores", "git", "state", "results"],
    &["location"],
    &["host"],
    &["command"],
    &["shell"],
    &["version", "words"],
];

/// Each source file below `src`, without its tests.
fn sources() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().path().to_owned());
    let read = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        (path.strip_prefix(&root).unwrap().into(), text.split("mod tests {").next().unwrap().into())
    };
    paths
        .filter(|path| path.extension().is_some_and(|end| end == "rs") && !path.to_string_lossy().ends_with("tests.rs"))
        .map(read)
        .collect()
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
fn only_the_docker_backend_names_bollard_and_only_the_importers_name_an_agent() {
    let agent = Regex::new(r"(?i)\b(salt|puppet)\b").unwrap();
    for (path, text) in sources() {
        assert!(!text.contains("bollard") || path.starts_with("backend/docker"), "{}", path.display());
        // The format that each of these imports is one agent's.
        let is_importer = ["cli/kitchen.rs", "cli/versions_report.rs"].map(Path::new).contains(&path.as_path());
        assert!(!agent.is_match(&text) || is_importer, "{}", path.display());
    }
}

/// A file may use what its folder's `mod.rs` defines. What that only hands on counts as from the file that has it.
#[test]
fn the_files_of_a_folder_do_not_import_one_another_in_a_circle() {
    let (all, word) = (BTreeMap::from_iter(sources()), Regex::new(r"\w+").unwrap());
    let (import, export) = (
        Regex::new(r"super::(\{[^;]*\}|\w+)").unwrap(),
        Regex::new(r"(?m)^(?:pub\(\w+\) )?use (\w+)::([^;]*);").unwrap(),
    );
    let uses = |(path, text): (&PathBuf, &String)| {
        let exports: Vec<_> =
            export.captures_iter(all.get(&path.with_file_name("mod.rs")).map_or("", |text| text)).collect();
        let names = import.captures_iter(text).flat_map(|found| word.find_iter(found.get(1).unwrap().as_str()));
        let home = |name: regex::Match<'_>| {
            let from = exports.iter().find(|export| word.find_iter(&export[2]).any(|it| it.as_str() == name.as_str()));
            path.with_file_name(format!("{}.rs", from.map_or(name.as_str(), |export| &export[1])))
        };
        (path.clone(), names.map(home).filter(|used| used != path && all.contains_key(used)).collect())
    };
    let mut left: BTreeMap<PathBuf, BTreeSet<PathBuf>> =
        all.iter().filter(|(path, _)| !path.ends_with("mod.rs")).map(uses).collect();
    while let Some(leaf) =
        left.iter().find(|(_, used)| used.iter().all(|it| !left.contains_key(it))).map(|(path, _)| path.clone())
    {
        left.remove(&leaf);
    }
    assert!(left.is_empty(), "{left:#?}");
}

#[test]
fn no_type_has_its_methods_in_more_than_two_files() {
    let (block, mut files) =
        (Regex::new(r"(?m)^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{").unwrap(), BTreeMap::<_, BTreeSet<_>>::new());
    for (path, text) in sources() {
        for found in block.captures_iter(&text) {
            files
                .entry((path.iter().next().unwrap().to_owned(), found[1].to_owned()))
                .or_default()
                .insert(path.clone());
        }
    }
    files.retain(|_, paths| paths.len() > 2);
    assert!(files.is_empty(), "{files:#?}");
}

#[test]
fn no_step_or_check_asks_which_system_it_is_on_and_the_pure_layers_do_no_io() {
    let (system, io) = (
        Regex::new(r"\bOs::|is_linux|is_wine|Manager::").unwrap(),
        Regex::new(r"\bfs::|tokio|Instant|\.await|\.(read|files|is_file|is_dir)\(\)").unwrap(),
    );
    for (path, text) in sources() {
        let is_in = |folders: &[&str]| folders.iter().any(|folder| path.starts_with(folder));
        assert!(
            !(is_in(&["schedule", "step", "testbed", "node", "check", "observe"]) && system.is_match(&text)),
            "{}",
            path.display()
        );
        assert!(!(is_in(&["plan", "check", "outcome", "observe"]) && io.is_match(&text)), "{}", path.display());
    }
}
