//! A matrix to its combinations. `include` and `exclude` follow GitHub Actions.

use std::sync::Arc;

use indexmap::IndexMap;

use super::combination::{AxisValue, Combination};
use super::variables::{cell_source, variables};
use super::{Releases, Want, releases};
use crate::packages::{Listing, Source};
use crate::platform::Platform;
use crate::scenario::{Matrix, Pattern, Pick, PlatformPath, Scenario, UpgradePath, Versions};
use crate::version::{Version, Wanted};
use crate::yaml::Errors;
use crate::yaml::{InputError, Kind, Located, Node, suggest};

const MAX_CELLS: usize = 100_000;

/// One `--set AXIS=VALUE`.
#[derive(Debug, Clone)]
pub(crate) struct Setting {
    pub(crate) axis: String,
    pub(crate) value: Node,
}

#[derive(Debug, Default)]
pub(crate) struct Expansion {
    pub(crate) combinations: Vec<Combination>,
    /// The values of the axis `via` that a user asked for, each of which some cell must use.
    pub(super) vias: Vec<Arc<AxisValue>>,
    /// Where this is not empty, the combinations depend on the lists of releases.
    pub(crate) wants: Vec<Want>,
    pub(crate) warnings: Vec<InputError>,
}

type Axes = IndexMap<String, Vec<Arc<AxisValue>>>;

pub(super) fn expand(scenario: &Scenario, settings: &[Setting], releases: &Releases) -> Result<Expansion, InputError> {
    let mut matrix = scenario.file.matrix.clone().unwrap_or_default();
    let known = axis_names(&matrix)?;
    let mut expansion = Expansion { warnings: warnings(&matrix), ..Expansion::default() };
    let replaced = apply_settings(&mut matrix, settings, &known)?;

    let mut axes = Axes::new();
    for (name, values) in matrix.axes.iter().filter(|(name, _)| !["from", "to"].contains(&name.as_str())) {
        axes.insert(name.clone(), Errors::collect(values.iter().map(|node| AxisValue::new(name, node)))?);
    }
    if let Some(paths) = pair_up(scenario, &matrix, releases, &mut expansion.wants)? {
        axes.insert("path".into(), paths);
    }

    let mut combinations = if axes.is_empty() && !matrix.include.is_empty() {
        Vec::new()
    } else {
        product(Combination::default(), &axes)?
    };
    for entry in &matrix.exclude {
        let tests = exclusion(entry, &known)?;
        combinations.retain(|combination| {
            let label = |axis| combination.label(axis).or((axis == "via").then(|| scenario.agent.default_via()));
            !tests.iter().all(|(axis, patterns)| {
                label(axis).is_some_and(|label| patterns.iter().any(|pattern| pattern.matches(label)))
            })
        });
    }
    let original = combinations.len();
    for entry in &matrix.include {
        include(&inclusion(entry)?, &axes, &replaced, &mut combinations, original)?;
        within_limit(combinations.len())?;
    }

    // A --set of another axis may leave the scenario's own vias nothing to do.
    if settings.is_empty() || replaced.iter().any(|axis| axis == "via") {
        let vias: IndexMap<_, _> =
            combinations.iter().filter_map(|it| it.0.get("via")).map(|via| (&via.label, via.clone())).collect();
        expansion.vias = vias.into_values().collect();
    }
    for (axis, via) in [("platform", scenario.agent.via_for_new_system()), ("path", scenario.agent.default_via())] {
        let usual = AxisValue::new("via", &Node::text(via, scenario.place.clone()))?;
        for combination in combinations.iter_mut().filter(|it| it.has_hop(axis)) {
            combination.0.entry("via".into()).or_insert_with(|| usual.clone());
        }
    }
    Ok(Expansion { combinations, ..expansion })
}

/// Every axis that the matrix can be asked about.
pub(super) fn axis_names(matrix: &Matrix) -> Result<Vec<String>, InputError> {
    let mut names: Vec<String> = Matrix::AXES.map(Into::into).into();
    let mut written: Vec<_> = matrix.axes.iter().map(|(name, values)| values.place.holds(name.clone())).collect();
    for entry in &matrix.include {
        written.extend(entry.entries()?.iter().map(|(key, _)| key.clone()));
    }
    for name in written {
        // A free axis this close to a real key is far more likely a slip, which would test the wrong thing.
        // Ordinary words are too near to `trial`. A slip of that one is refused as an axis that nothing reads.
        let reserved =
            Matrix::AXES.iter().filter(|axis| **axis != "trial").chain(&["include", "exclude", "downgrades"]);
        let is_slip = |key: &&&str| {
            let lower = name.to_lowercase();
            **key != name.value
                && (lower.strip_suffix('s').unwrap_or(&lower) == **key
                    || key.len() > 4 && strsim::damerau_levenshtein(&lower, key) <= 1)
        };
        if let Some(key) = reserved.into_iter().find(is_slip) {
            return Err(name
                .place
                .error(format!("unknown key `{}`", name.value))
                .help(format!("did you mean `{key}`? A free axis needs a name less like it")));
        }
        if !names.contains(&name) {
            names.push(name.value);
        }
    }
    Ok(names)
}

fn warnings(matrix: &Matrix) -> Vec<InputError> {
    let is_lone_version =
        |node: &Node| node.scalar().is_some() && node.decode::<UpgradePath>().is_ok_and(|path| path.0.len() == 1);
    let paths = matrix.axes.get("path").filter(|paths| paths.len() > 1 && paths.iter().all(is_lone_version));
    let help = "for an upgrade, write `A -> B`; to say that installs are meant, write `[[A], [B]]`";
    paths
        .map(|paths| paths.place.error("each of these paths is one version, so nothing is upgraded").help(help))
        .into_iter()
        .collect()
}

/// Returns the axes that were replaced, with `from` and `to` counted as `path`.
fn apply_settings(matrix: &mut Matrix, settings: &[Setting], known: &[String]) -> Result<Vec<String>, InputError> {
    let mut new: IndexMap<&str, Located<Vec<Node>>> = IndexMap::new();
    for Setting { axis, value } in settings {
        if !known.contains(axis) {
            return Err(InputError::new(format!("--set names the unknown axis `{axis}`")).help(suggest(axis, known)));
        }
        // A value that the scenario spells out, such as its own via, can be picked by its label.
        let written = matrix.axes.get(axis).into_iter().flat_map(|values| values.iter());
        let labelled: Vec<_> =
            written.filter(|node| node.is_map()).filter_map(|node| AxisValue::new(axis, node).ok()).collect();
        let chosen = value.items().iter().map(|item| {
            labelled.iter().find(|known| Some(&*known.label) == item.scalar()).map_or(item, |known| &known.node)
        });
        new.entry(axis).or_insert_with(|| value.place.holds(Vec::new())).value.extend(chosen.cloned());
    }
    let as_path = |axis: &str| if ["from", "to"].contains(&axis) { "path".to_owned() } else { axis.to_owned() };
    for axis in new.keys() {
        matrix.axes.retain(|other, _| as_path(other) != as_path(axis) || (other == "path") == (*axis == "path"));
    }
    let replaced = new.keys().map(|axis| as_path(axis)).collect();
    matrix.axes.extend(new.into_iter().map(|(axis, values)| (axis.into(), values)));
    Ok(replaced)
}

/// The paths that the axes `from` and `to` stand for.
fn pair_up(
    scenario: &Scenario,
    matrix: &Matrix,
    releases: &Releases,
    wants: &mut Vec<Want>,
) -> Result<Option<Vec<Arc<AxisValue>>>, InputError> {
    let (from, to) = match (matrix.axes.get("from"), matrix.axes.get("to"), matrix.axes.get("path")) {
        (None, None, _) => return Ok(None),
        (Some(from), Some(to), None) => (from, to),
        (Some(one), ..) | (_, Some(one), _) => {
            return Err(one
                .place
                .error("`from` and `to` go together, in place of `path`")
                .help("give both, or `path` alone"));
        }
    };
    let source = cell_source(
        scenario,
        matrix.axes.get("packages").and_then(|values| values.first()),
        &variables(scenario, &IndexMap::new()),
    )?;
    let named = matrix.axes.get("platform").map(|values| values[0].decode::<PlatformPath>()).transpose()?;
    let [first, last] = match &named {
        Some(PlatformPath { first, next }) => {
            [first, next.as_ref().unwrap_or(first)].map(|it| scenario.platforms.find(it))
        }
        None => [(); 2].map(|()| Ok(Platform::default_linux())),
    };
    let starts = ends(scenario, from, (&source, &first?), releases, wants)?;
    let targets = ends(scenario, to, (&source, &last?), releases, wants)?;
    let resolved = wants.iter().all(|want| want.exact.is_some() || releases.0.contains_key(&want.listing));
    wants.retain(|want| want.exact.is_none());
    within_limit(starts.len() * targets.len())?;

    let mut paths = Vec::new();
    for (start, old) in &starts {
        for (target, new) in &targets {
            let other_build = old == new && start.source != target.source;
            if start.value != target.value && (!resolved || old < new || other_build || old > new && matrix.downgrades)
            {
                let picks = [start, target].map(|pick| Node::text(&pick.to_string(), pick.place.clone()));
                paths.push(AxisValue::new(
                    "path",
                    &Node { kind: Kind::List(picks.into()), place: start.place.clone() },
                )?);
            }
        }
    }
    if paths.is_empty() && resolved {
        return Err(to
            .place
            .error("no version of `to` is newer than one of `from`")
            .help("add `downgrades: true` to keep downgrades"));
    }
    Ok(Some(paths))
}

/// Each version of one such axis: as the id will show it, and as it resolves.
fn ends(
    scenario: &Scenario,
    axis: &[Node],
    (usual, platform): (&Arc<Source>, &Platform),
    releases: &Releases,
    wants: &mut Vec<Want>,
) -> Result<Vec<(Located<Pick>, Version)>, InputError> {
    let mut ends = Vec::new();
    for node in axis {
        let pick = |wanted| node.place.holds(Pick { wanted, source: None });
        let listing_of = |pick: &Pick| {
            let names = scenario.agent.agent.packages.of(platform.format);
            scenario.source_of(pick, &node.place, usual).map(|source| Listing::new(&source, platform, names, false))
        };
        match node.decode()? {
            Versions::One(one) => {
                let version = releases.resolve(scenario, listing_of(&one)?, &one.wanted, &node.place, wants)?;
                ends.push((node.place.holds(one), version));
            }
            Versions::Many { range, last } => {
                let listing = listing_of(&pick(Wanted::Latest))?;
                let source = &listing.source;
                wants.push(Want { listing: listing.clone(), exact: None, name: None, resolved: None });
                let Some(list) = releases.0.get(&listing) else {
                    let stand_in = Wanted::NewestOf(wants.len().to_string());
                    ends.push((pick(stand_in.clone()), Version::unresolved(&stand_in)));
                    continue;
                };
                let chosen = range.select(list);
                let chosen = &chosen[last.map_or(0, |last| chosen.len().saturating_sub(last as usize))..];
                if chosen.is_empty() {
                    let newest = list.iter().max().map(|newest| releases::nearest(list, newest)).unwrap_or_default();
                    return Err(node.place.error(format!("{source} has no release in this range")).help(newest));
                }
                ends.extend(chosen.iter().map(|version| (pick(Wanted::Exact(version.clone())), version.clone())));
            }
        }
    }
    Ok(ends)
}

pub(super) fn within_limit(cells: usize) -> Result<(), InputError> {
    if cells <= MAX_CELLS {
        Ok(())
    } else {
        Err(InputError::new(format!("the matrix has more than the limit of {MAX_CELLS} cells"))
            .help("split it, or narrow an axis"))
    }
}

fn product(start: Combination, axes: &Axes) -> Result<Vec<Combination>, InputError> {
    within_limit(axes.values().fold(1, |cells: usize, values| cells.saturating_mul(values.len())))?;
    Ok(axes.iter().fold(vec![start], |combinations, (axis, values)| {
        let extend = |combination: &Combination, value: &Arc<AxisValue>| {
            let mut longer = combination.clone();
            longer.0.insert(axis.clone(), value.clone());
            longer
        };
        combinations.iter().flat_map(|combination| values.iter().map(move |value| extend(combination, value))).collect()
    }))
}

fn exclusion<'a>(entry: &'a Node, known: &[String]) -> Result<Vec<(&'a str, Vec<Pattern>)>, InputError> {
    if entry.entries()?.is_empty() {
        return Err(entry.place.error("this entry would exclude every cell").help("name an axis and a value"));
    }
    let test = |(axis, value): &'a (Located<String>, Node)| match axis.as_str() {
        name if !known.contains(axis) => Err(axis.place.unknown("axis", name, known)),
        name if value.is_map() => Ok((name, vec![Pattern::Text(AxisValue::new(name, value)?.label.clone())])),
        name => Ok((name, value.decode()?)),
    };
    entry.entries()?.iter().map(test).collect()
}

fn inclusion(entry: &Node) -> Result<Combination, InputError> {
    let mut combination = Combination::default();
    for (axis, value) in entry.entries()? {
        combination.set(axis, value)?;
    }
    if let (Some(from), Some(to)) = (combination.0.get("from"), combination.0.get("to")) {
        let path = Node { kind: Kind::List([from.node.clone(), to.node.clone()].into()), place: entry.place.clone() };
        combination.0.retain(|axis, _| axis != "from" && axis != "to");
        combination.set("path", &path)?;
    }
    Ok(combination)
}

/// Adds the entry's values to each of the first `original` combinations in which it would overwrite no
/// axis. If there is none, the entry is a cell of its own.
fn include(
    entry: &Combination,
    axes: &Axes,
    replaced: &[String],
    combinations: &mut Vec<Combination>,
    original: usize,
) -> Result<(), InputError> {
    let disagrees = |(axis, value): (&String, &Arc<AxisValue>)| {
        replaced.contains(axis) && axes[axis].iter().all(|set| set.label != value.label)
    };
    if entry.0.iter().any(disagrees) {
        return Ok(());
    }
    let is_end = |axis: &str| ["from", "to"].contains(&axis);
    let (fixed, added): (Vec<_>, Vec<_>) =
        entry.0.iter().partition(|(axis, _)| axes.contains_key(*axis) || is_end(axis));
    let mut merged = false;
    for combination in &mut combinations[..original] {
        if fixed.iter().all(|(axis, value)| combination.label(axis) == Some(&value.label)) {
            combination.0.extend(added.iter().map(|(axis, value)| ((*axis).clone(), (*value).clone())));
            merged = true;
        }
    }
    if merged {
        return Ok(());
    }
    match entry.0.iter().find(|(axis, _)| is_end(axis)) {
        Some(_) if !replaced.is_empty() => {}
        Some((_, end)) => {
            return Err(end.node.place.error("no cell has this version, and a new cell needs both `from` and `to`"));
        }
        None => {
            let unset = axes.iter().filter(|(axis, _)| replaced.contains(axis) && !entry.0.contains_key(*axis));
            combinations
                .extend(product(entry.clone(), &unset.map(|(axis, values)| (axis.clone(), values.clone())).collect())?);
        }
    }
    Ok(())
}
