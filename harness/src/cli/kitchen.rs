//! Turns the suites of a kitchen.yml for kitchen-salt into scenarios.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use regex::Regex;

use crate::location::Location;
use crate::platform::Catalogue;
use crate::yaml::{self, InputError, Kind, Node, quoted};

/// Of a formula's folder, kitchen-salt copies these beside the formula itself.
const CODE: [&str; 7] = ["_modules", "_states", "_grains", "_renderers", "_returners", "_runners", "_utils"];
/// These say how Kitchen installs Salt and what it prints, which the harness decides for itself.
const WITHOUT_EFFECT: [&str; 6] =
    ["name", "log_level", "require_chef", "salt_install", "salt_copy_filter", "salt_force_color"];

pub(super) struct Import {
    /// Each suite's name, with its scenario.
    pub(super) scenarios: IndexMap<String, String>,
    /// What was not carried over.
    pub(super) left: IndexSet<String>,
}

fn get<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    let found = node.entries().ok()?.iter().find(|(name, _)| name.value == key);
    found.map(|(_, value)| value).filter(|value| !matches!(value.kind, Kind::Null))
}

fn text<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    get(node, key)?.scalar()
}

/// As Kitchen merges its levels: mappings key by key, and anything else replaces.
fn merged(base: &Node, own: &Node) -> Node {
    let (Kind::Map(below), Kind::Map(above)) = (&base.kind, &own.kind) else { return own.clone() };
    let mut entries = below.to_vec();
    for (key, value) in above.iter() {
        match entries.iter_mut().find(|(name, _)| name.value == key.value) {
            Some((_, old)) => *old = merged(old, value),
            None => entries.push((key.clone(), value.clone())),
        }
    }
    Node { kind: Kind::Map(entries.into()), place: own.place.clone() }
}

/// `way` leads from the folder of the scenarios to that of `file`.
pub(super) fn import(file: &Path, way: &Path) -> Result<Import, InputError> {
    let location = Location::Disk(file.into());
    if yaml::read_text(&location)?.lines().any(|line| !line.trim_start().starts_with('#') && line.contains("<%")) {
        return Err(InputError::new(format!(
            "{location} holds Ruby code between <% and %>, which the harness does not run"
        ))
        .help(format!("fill it in with `erb -T - {location}`, save that beside it, and import the result")));
    }
    let whole = yaml::load(&location)?;
    let (mut scenarios, mut left) = (IndexMap::new(), IndexSet::new());
    for suite in get(&whole, "suites").map(Node::items).unwrap_or_default() {
        let name = text(suite, "name").ok_or_else(|| suite.place.error("this suite has no name"))?;
        let levels = [&whole, suite].into_iter().filter_map(|level| get(level, "provisioner").cloned());
        let provisioner =
            levels.reduce(|base, own| merged(&base, &own)).filter(|it| text(it, "name") == Some("salt_solo"));
        let provisioner = provisioner.ok_or_else(|| {
            suite
                .place
                .error("the provisioner of this suite is not salt_solo")
                .help("only files for kitchen-salt can be imported")
        })?;
        let mut reader =
            Suite { provisioner, folder: file.parent().unwrap_or(file).into(), way, read: Vec::new(), left: &mut left };
        let platforms = platforms(&whole, suite, reader.left);
        let description = quoted(&format!("The suite {name} of {}, on the next Salt.", location.name()));
        let scenario = format!("description: {description}\n{}", reader.scenario(&platforms)?);
        if scenarios.insert(name.to_owned(), scenario).is_some() {
            return Err(suite.place.error(format!("another suite is also called `{name}`")));
        }
        for (key, why) in [
            ("verifier", "the verifier: run your tests with an `on_host` step under `verify`"),
            ("lifecycle", "the lifecycle hooks: write them as steps under `setup` or `verify`"),
            ("driver", "the driver's settings: nodes are the harness's own containers, unless you pass --backend"),
        ] {
            left.extend(get(&whole, key).or(get(suite, key)).map(|_| why.to_owned()));
        }
    }
    if scenarios.is_empty() {
        return Err(whole.place.error("this file has no `suites`"));
    }
    Ok(Import { scenarios, left })
}

/// `ubuntu-2204-master`, `rockylinux-9` and `rocky-9` give ubuntu2204, rocky9 and rocky9.
fn system_of(name: &str) -> Option<String> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^([a-z]+?)(?:linux)?-?(\d+)(?:\.(\d\d)\b)?").expect("a valid pattern"));
    Some(NAME.captures(&name.to_lowercase())?.iter().skip(1).flatten().map(|part| part.as_str()).collect())
}

fn platforms(whole: &Node, suite: &Node, left: &mut IndexSet<String>) -> Vec<String> {
    let lists = |key: &str, name: &str| {
        let fits = |entry: &str| match entry.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
            Some(pattern) => Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(name)),
            None => entry == name,
        };
        get(suite, key).map(|list| list.items().iter().filter_map(Node::scalar).any(fits))
    };
    let (mut ours, mut unknown) = (IndexSet::new(), IndexSet::new());
    for platform in get(whole, "platforms").map(Node::items).unwrap_or_default() {
        let name = text(platform, "name").unwrap_or_default();
        if lists("includes", name) == Some(false) || lists("excludes", name) == Some(true) {
            continue;
        }
        let mut known = Catalogue::builtin().all().filter(|it| it.os().is_linux() && it.stands_in_for().is_none());
        match known.find(|it| system_of(&it.name) == system_of(name)) {
            Some(own) => {
                ours.insert(own.name.clone());
                left.extend(
                    get(platform, "provisioner").map(|_| format!("the provisioner's settings for the platform {name}")),
                );
            }
            None => drop(unknown.insert(name.splitn(3, '-').take(2).collect::<Vec<_>>().join("-"))),
        }
    }
    if !unknown.is_empty() {
        left.insert(format!("platforms that the harness lacks: {}", Vec::from_iter(unknown).join(", ")));
    }
    if ours.is_empty() {
        left.insert("the platforms of a suite that has none of the harness's: debian-12 takes their place".into());
        ours.insert("debian-12".into());
    }
    ours.into_iter().collect()
}

struct Suite<'a> {
    provisioner: Node,
    /// That of the kitchen.yml.
    folder: PathBuf,
    way: &'a Path,
    /// The keys of the provisioner that have been looked at.
    read: Vec<&'static str>,
    left: &'a mut IndexSet<String>,
}

impl Suite<'_> {
    fn take(&mut self, key: &'static str) -> Option<Node> {
        self.read.push(key);
        get(&self.provisioner, key)
            .filter(|value| !value.scalar().is_some_and(|it| it.eq_ignore_ascii_case("false")))
            .cloned()
    }

    fn take_text(&mut self, key: &'static str) -> Result<Option<String>, InputError> {
        self.take(key).map(|value| value.decode()).transpose()
    }

    /// `kind` is `folder` or `file`. A folder without a `name` is the top of the tree.
    fn root(&mut self, kind: &str, path: impl AsRef<Path>, name: &str) -> Option<String> {
        let path = path.as_ref();
        if !self.folder.join(path).exists() {
            self.left.insert(format!("the {kind} {}, which does not exist", path.display()));
            return None;
        }
        let name = if name.is_empty() { String::new() } else { format!(", as: {}", quoted(name)) };
        Some(format!("{{{kind}: {}{name}}}", quoted(&self.way.join(path).to_string_lossy())))
    }

    fn formula(&mut self, home: &Path, name: &str) -> Vec<String> {
        let code: Vec<_> = CODE.into_iter().filter(|code| self.folder.join(home).join(code).is_dir()).collect();
        [name].into_iter().chain(code).filter_map(|name| self.root("folder", home.join(name), name)).collect()
    }

    fn states(&mut self) -> Result<Vec<String>, InputError> {
        let (formula, salt_root) = (self.take_text("formula")?, self.take_text("local_salt_root")?);
        let (collection, is_file_root) = (self.take_text("state_collection")?, self.take("is_file_root").is_some());
        let is_whole = collection.is_some() || is_file_root || salt_root.is_some();
        let collection = collection.filter(|it| !it.eq_ignore_ascii_case("true")).unwrap_or(".".into());
        let home = salt_root.map_or(PathBuf::from(collection), |root| Path::new(&root).join("salt"));
        let top = match (self.take("state_top_from_file"), self.take("state_top")) {
            (Some(_), _) => self.root("file", home.join("top.sls"), "top.sls"),
            (None, Some(top)) => Some(format!("{{as: top.sls, data: {}}}", yaml::to_text(&top))),
            (None, None) => {
                return Err(self
                    .provisioner
                    .place
                    .error("this suite has neither `state_top` nor `state_top_from_file`"));
            }
        };
        let mut roots = Vec::from_iter(top);
        match (self.take_text("collection_name")?.filter(|_| is_whole).or(formula), is_whole) {
            (name, true) => roots.extend(self.root("folder", home, &name.unwrap_or_default())),
            (Some(name), false) => roots.extend(self.formula(Path::new(""), &name)),
            (None, false) => {
                return Err(self.provisioner.place.error("this suite has neither `formula` nor `state_collection`"));
            }
        }
        if let Some(vendor) = self.take_text("vendor_path")? {
            roots.extend(self.root("folder", vendor, ""));
        }
        for dependency in self.take("dependencies").iter().flat_map(Node::items) {
            let name = text(dependency, "name").unwrap_or_default();
            match text(dependency, "path") {
                Some(home) => roots.extend(self.formula(Path::new(home), name)),
                None => drop(self.left.insert(format!(
                    "the dependency {name}, which is not fetched: get it from {}, and add {{folder: ITS_FOLDER/{name}, as: {name}}} to `tree`",
                    text(dependency, "source").or(text(dependency, "repo")).unwrap_or("its makers")
                ))),
            }
        }
        Ok(roots)
    }

    /// In the order in which they win over one another.
    fn pillar(&mut self) -> Result<Vec<String>, InputError> {
        let (mut roots, files) = (Vec::new(), self.take("pillars-from-files").or(self.take("pillars_from_files")));
        for (name, file) in files.as_ref().map(Node::entries).transpose()?.unwrap_or_default() {
            roots.extend(self.root("file", file.decode::<String>()?, name));
        }
        for (name, data) in self.take("pillars").as_ref().map(Node::entries).transpose()?.unwrap_or_default() {
            roots.push(format!("{{as: {}, data: {}}}", quoted(name), yaml::to_text(data)));
        }
        if let Some(root) = self.take_text("local_salt_root")?.filter(|_| roots.is_empty()) {
            roots.extend(self.root("folder", Path::new(&root).join("pillar"), ""));
        }
        for entry in self.take("pillars_from_directories").iter().flat_map(Node::items).rev() {
            let folder = entry.scalar().or(text(entry, "source")).unwrap_or_default();
            match text(entry, "dest").map_or(Some(""), |dest| dest.strip_prefix("/srv/pillar")) {
                Some(name) => roots.extend(self.root("folder", folder, name.trim_matches('/'))),
                None => drop(self.left.insert(format!("the pillar folder {folder}, which does not go to /srv/pillar"))),
            }
        }
        Ok(roots)
    }

    fn scenario(&mut self, platforms: &[String]) -> Result<String, InputError> {
        let list = |key: &str, roots: Vec<String>| {
            let lines: String = roots.iter().map(|root| format!("    - {root}\n")).collect();
            if roots.is_empty() { lines } else { format!("  {key}:\n{lines}") }
        };
        let tree = list("tree", self.states()?) + &list("pillar", self.pillar()?);
        let node = [("grains", "grains"), ("salt_minion_extra_config", "config"), ("salt_minion_id", "id")]
            .into_iter()
            .filter_map(|(theirs, ours)| Some(format!("    {ours}: {}\n", yaml::to_text(&self.take(theirs)?))));
        let node =
            Some(node.collect::<String>()).filter(|it| !it.is_empty()).map(|it| format!("nodes:\n  minion:\n{it}"));
        let is_read = |key: &str| self.read.contains(&key) || WITHOUT_EFFECT.contains(&key);
        let unread = self.provisioner.entries()?.iter().filter(|(key, _)| !is_read(key));
        self.left.extend(unread.map(|(key, _)| format!("the provisioner's `{}`", key.value)));
        let text = include_str!("starter-tree.yaml").replace("@PLATFORMS@", &platforms.join(", "));
        Ok(format!("{text}{}tree:\n{tree}", node.unwrap_or_default()))
    }
}
