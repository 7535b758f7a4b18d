//! The `packages` key and the entries of `sources`.

use indexmap::IndexMap;

use super::Scenario;
use crate::location::Location;
use crate::packages::{Recipe, Source};
use crate::yaml::{Located, Mistake, Place, record};

record! {
    struct SourceSpec | name {
        /// official, source, or the name of an entry of `sources`.
        name: Option<Located<String>>,
        /// A folder of package files.
        dir: Option<Located<Location>>,
        /// A folder of build scripts.
        recipe: Option<Located<Location>>,
        /// Environment variables for the recipe.
        env: IndexMap<String, String>,
        /// A working tree to build. Cells that use it are skipped.
        checkout: Option<Location>,
        /// A repository's URL. Cells that use it are skipped.
        repo: Option<String>,
        /// The repository's signing key.
        key: Option<Location>,
    }
}

impl Scenario {
    pub(crate) fn named_source(&self, name: &str, place: &Place) -> Result<Source, Mistake> {
        match (name, self.file.sources.get(name)) {
            (_, Some(spec)) if spec.name.as_ref().is_some_and(|other| self.file.sources.contains_key(&other.value)) => {
                Err(place
                    .mistake(format!("the source `{name}` only names another entry of `sources`"))
                    .help("write that source out"))
            }
            (_, Some(spec)) => self.source(spec, place),
            ("official", _) => Ok(not_yet("official packages")),
            ("source", _) => match &self.agent.recipe {
                Some(folder) => recipe(folder, &IndexMap::new(), place),
                None => Err(place
                    .mistake(format!("{} has no recipe to build it from source", self.agent.name))
                    .help("use `packages: {dir: FOLDER}`")),
            },
            _ => Err(place.unknown(
                "source",
                name,
                self.file.sources.keys().map(String::as_str).chain(["official", "source"]),
            )),
        }
    }

    pub(crate) fn source(&self, spec: &SourceSpec, place: &Place) -> Result<Source, Mistake> {
        if spec.recipe.is_none() && !spec.env.is_empty() || spec.repo.is_none() && spec.key.is_some() {
            return Err(place.mistake("`env` goes with `recipe`, and `key` with `repo`"));
        }
        match (&spec.name, &spec.dir, &spec.recipe, &spec.checkout, &spec.repo) {
            (Some(name), None, None, None, None) => self.named_source(name, &name.place),
            (None, Some(Located { value: Location::Disk(folder), .. }), None, None, None) if folder.is_dir() => {
                Ok(Source::Folder(folder.clone()))
            }
            (None, Some(other), None, None, None) => {
                Err(other.place.mistake(format!("{} is not a folder on this host", other.value)))
            }
            (None, None, Some(folder), None, None) => recipe(folder, &spec.env, &folder.place),
            (None, None, None, Some(_), None) => Ok(not_yet("a checkout")),
            (None, None, None, None, Some(_)) => Ok(not_yet("a repository")),
            _ => Err(place.mistake("a source is a name, or has exactly one of `dir`, `recipe`, `checkout` and `repo`")),
        }
    }
}

fn not_yet(what: &str) -> Source {
    Source::Unavailable(format!(
        "this version of harness cannot use {what}; use `packages: source` or `packages: {{dir: FOLDER}}`"
    ))
}

fn recipe(folder: &Location, env: &IndexMap<String, String>, place: &Place) -> Result<Source, Mistake> {
    match Recipe::SCRIPTS.iter().find(|script| !folder.join(script).is_file()) {
        Some(script) => Err(place.mistake(format!("the recipe {folder} has no {script}"))),
        None => Ok(Source::Recipe(Recipe { folder: folder.clone(), env: env.clone().into_iter().collect() })),
    }
}
