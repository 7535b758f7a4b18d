//! The `packages` key and the entries of `sources`.

use std::path::PathBuf;
use std::sync::Arc;

use globset::Glob;
use indexmap::IndexMap;

use super::{Pick, Scenario};
use crate::agent::{ByFormat, Official, Role};
use crate::location::Location;
use crate::packages::{Key, Recipe, Repository, Source, Variant};
use crate::platform::Format;
use crate::version::{Version, Wanted};
use crate::yaml::{InputError, Located, Node, Place, record};

record! {
    struct SourceSpec | name {
        /// `official`, `source`, `debian`, or the name of an entry of `sources`.
        name: Option<Located<String>>,
        /// A folder of package files, or one such file.
        dir: Option<Located<Location>>,
        /// A folder of build scripts.
        recipe: Option<Located<Location>>,
        /// Environment variables for the recipe.
        env: IndexMap<String, String>,
        /// A working tree, which a path calls `dev`.
        checkout: Option<Located<Location>>,
        /// A git revision of the checkout. Default: its files as they are now.
        rev: Option<String>,
        /// A signed repository's URL, or one for each of deb and rpm.
        repo: Option<Located<ByFormat>>,
        /// The repository's signing key: a file or a URL.
        key: Option<Located<String>>,
        /// The suite of an apt repository. Default: stable. A flat repository has `./`.
        suite: Option<String>,
        /// The component of an apt repository. Default: main.
        component: Option<String>,
    }
}

impl Scenario {
    pub(crate) fn named_source(&self, name: &str, place: &Place) -> Result<Source, InputError> {
        match (name, self.sources.get(name)) {
            (_, Some(spec)) if spec.name.as_ref().is_some_and(|other| self.sources.contains_key(&other.value)) => {
                Err(place
                    .error(format!("the source `{name}` only names another entry of `sources`"))
                    .help("write that source out"))
            }
            (_, Some(spec)) => self.source(spec, place),
            ("official", _) => self.official(place),
            ("source", _) => self.own_recipe(place).map(Source::Recipe),
            ("debian", _) => self.debian(place).map(Source::Recipe),
            _ => Err(place.unknown(
                "source",
                name,
                self.sources.keys().map(String::as_str).chain(["official", "source", "debian"]),
            )),
        }
    }

    pub(crate) fn source(&self, spec: &SourceSpec, place: &Place) -> Result<Source, InputError> {
        let of_repository = spec.key.is_some() || spec.suite.is_some() || spec.component.is_some();
        if spec.recipe.is_none() && !spec.env.is_empty()
            || spec.repo.is_none() && of_repository
            || spec.checkout.is_none() && spec.rev.is_some()
        {
            return Err(place.error(
                "`env` goes with `recipe`, and `rev` with `checkout`; `key`, `suite` and `component` go with `repo`",
            ));
        }
        match (&spec.name, &spec.dir, &spec.recipe, &spec.checkout, &spec.repo) {
            (Some(name), None, None, None, None) => self.named_source(name, &name.place),
            (None, Some(Located { value: Location::Disk(path), .. }), None, None, None) => Ok(Source::of_path(path)),
            (None, Some(folder), None, None, None) => host_folder(folder).map(|path| Source::of_path(&path)),
            (None, None, Some(folder), None, None) => recipe(folder, &spec.env, &folder.place).map(Source::Recipe),
            (None, None, None, Some(tree), None) => Ok(Source::Checkout {
                recipe: self.own_recipe(&tree.place)?,
                tree: host_folder(tree)?,
                rev: spec.rev.clone(),
            }),
            (None, None, None, None, Some(urls)) => repository(urls, spec).map(Source::Repository),
            _ => Err(place.error("a source is a name, or has exactly one of `dir`, `recipe`, `checkout` and `repo`")),
        }
    }

    /// The source of one version in a cell whose own is `usual`. With a checkout as that, `dev` is the
    /// tree and the releases are built from source.
    pub(crate) fn source_of(&self, pick: &Pick, place: &Place, usual: &Arc<Source>) -> Result<Arc<Source>, InputError> {
        let source = match &pick.source {
            Some(name) => Arc::new(self.named_source(name, place)?),
            None => usual.clone(),
        };
        match (source.as_ref(), pick.wanted == Wanted::Exact(Version::dev())) {
            (Source::Checkout { recipe, .. }, false) => Ok(Arc::new(Source::Recipe(recipe.clone()))),
            (Source::Checkout { .. }, true) | (_, false) => Ok(source),
            (_, true) => {
                let mut trees = self.sources.values().filter(|spec| spec.checkout.is_some() && pick.source.is_none());
                match (trees.next(), trees.next()) {
                    (Some(only), None) => self.source(only, place).map(Arc::new),
                    _ => Err(place
                        .error("`dev` needs exactly one checkout to be built from")
                        .help("write `packages: {checkout: FOLDER}`, or `dev@NAME`")),
                }
            }
        }
    }

    fn own_recipe(&self, place: &Place) -> Result<Recipe, InputError> {
        let missing = || {
            place
                .error(format!("{} has no recipe to build it from source", self.agent.name))
                .help("use `packages: {dir: FOLDER}`")
        };
        recipe(self.agent.recipe.as_ref().ok_or_else(missing)?, &IndexMap::new(), place)
    }

    fn official(&self, place: &Place) -> Result<Source, InputError> {
        let missing = || {
            place
                .error(format!("{} has no official repository", self.agent.name))
                .help("say where its packages come from, with `packages:`")
        };
        official(self.agent.official.as_ref().ok_or_else(missing)?, place).map(Source::Repository)
    }

    fn debian(&self, place: &Place) -> Result<Recipe, InputError> {
        if let Some(own) = &self.agent.debian {
            return recipe(own, &IndexMap::new(), place);
        }
        let controller = self.agent.controller.as_ref();
        let alike = controller.filter(|role| !role.own_versions);
        let names = |roles: &[Option<&Role>]| {
            roles.iter().flatten().flat_map(|role| role.packages.of(Format::Deb)).cloned().collect::<Vec<_>>().join(" ")
        };
        let env =
            [("PACKAGES", names(&[Some(&self.agent.agent), alike])), ("CONTROLLER_PACKAGES", names(&[controller]))];
        recipe(&Location::builtin(Recipe::FROM_ARCHIVE), &env.map(|(name, value)| (name.into(), value)).into(), place)
    }
}

fn official(official: &Official, place: &Place) -> Result<Repository, InputError> {
    let root = official.url.as_ref().map(|url| std::env::var("HARNESS_OFFICIAL_URL").unwrap_or_else(|_| url.clone()));
    let address = |path: &Option<String>| {
        path.as_ref()
            .map(|path| root.as_ref().map_or(path.clone(), |root| format!("{}/{path}", root.trim_end_matches('/'))))
    };
    let key = |own: &Option<String>| Key::Url(address(own).or(address(&official.key.all)).unwrap_or_default());
    let mut variants = Vec::new();
    for (platforms, own) in &official.platforms {
        let platforms =
            Glob::new(platforms).map_err(|cause| place.error(format!("in the agent's definition: {cause}")))?;
        variants.push(Variant { platforms, suite: own.suite.clone(), rpm: address(&own.rpm) });
    }
    Ok(Repository {
        deb: address(&official.deb),
        rpm: address(&official.rpm),
        msi: address(&official.msi),
        pkg: address(&official.pkg),
        deb_key: key(&official.key.deb),
        rpm_key: key(&official.key.rpm),
        suite: official.suite.clone(),
        component: official.component.clone(),
        variants,
    })
}

fn host_folder(folder: &Located<Location>) -> Result<PathBuf, InputError> {
    match &folder.value {
        Location::Disk(path) if path.is_dir() => Ok(path.clone()),
        file if file.is_file() => Err(folder.place.error(format!("{file} is a file, and a folder is needed here"))),
        other => Err(folder.place.error(format!("{other} is not a folder on this host"))),
    }
}

fn repository(urls: &Located<ByFormat>, spec: &SourceSpec) -> Result<Repository, InputError> {
    let is_url = |text: &str| {
        (text.starts_with("http://") || text.starts_with("https://")) && !text.contains(char::is_whitespace)
    };
    let (deb, rpm) = (urls.deb.clone().or(urls.all.clone()), urls.rpm.clone().or(urls.all.clone()));
    if deb.is_none() && rpm.is_none() || !deb.iter().chain(&rpm).all(|url| is_url(url)) {
        return Err(urls.place.error("a repository is an http or https URL").help("for files on this host, use `dir`"));
    }
    let key = spec
        .key
        .as_ref()
        .ok_or_else(|| urls.place.error("a repository needs the key that signs it").help("add `key: FILE`"))?;
    let key =
        if is_url(key) { Key::Url(key.value.clone()) } else { Key::File(Node::text(key, key.place.clone()).decode()?) };
    Ok(Repository {
        deb,
        rpm,
        msi: None,
        pkg: None,
        deb_key: key.clone(),
        rpm_key: key,
        suite: spec.suite.clone(),
        component: spec.component.clone(),
        variants: Vec::new(),
    })
}

fn recipe(folder: &Location, env: &IndexMap<String, String>, place: &Place) -> Result<Recipe, InputError> {
    match Recipe::SCRIPTS.iter().find(|script| !folder.join(script).is_file()) {
        Some(script) => Err(place.error(format!("the recipe {folder} has no {script}"))),
        None => Ok(Recipe { folder: folder.clone(), env: env.clone().into_iter().collect() }),
    }
}
