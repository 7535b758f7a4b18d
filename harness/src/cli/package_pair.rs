//! The scenario that two files or folders of packages stand for.

use std::path::{Path, PathBuf};

use super::engine;
use super::exit::{Exit, Failure};
use crate::location::Location;
use crate::packages::Contents;
use crate::platform::Manager;
use crate::scenario::Scenario;
use crate::yaml::{self, InputError, suggest};

/// With the text of all its keys but the matrix.
pub(super) async fn scenario(
    paths: &[PathBuf; 2],
    wanted: Option<&str>,
    offline: bool,
) -> Result<(Scenario, String), Failure> {
    let manager = match [manager_of(&paths[0])?, manager_of(&paths[1])?] {
        [old, new] if old == new => old,
        _ => return Err(InputError::new("one release is of .deb files, and the other of .rpm files").into()),
    };
    let mut found = None;
    let exit = engine::in_session(offline, async |session| {
        let (old, new) = (session.store.contents(&paths[0], manager), session.store.contents(&paths[1], manager));
        let both = session.interrupt.run_until_cancelled(async { tokio::join!(old, new) }).await;
        let (old, new) = both.ok_or_else(Failure::interrupted)?;
        found = Some([old?, new?]);
        Ok(Exit::SUCCESS)
    });
    let exit = exit.await?;
    let contents = found.ok_or_else(|| Failure::new(exit, "the packages could not be read"))?;
    let name = main_package(&contents, wanted)?;
    let version = |side: usize| match &contents[side].releases(&name)[..] {
        [only] => Ok(only.clone()),
        several => {
            let mistake = format!("{} has {} versions of {name}", paths[side].display(), several.len());
            Err(InputError::new(mistake).help("give a folder for each release, or name the two files"))
        }
    };
    let [old, new] = [version(0)?, version(1)?];
    if contents[0].package_version(&name) == contents[1].package_version(&name) {
        return Err(
            InputError::new(format!("both releases of {name} have the version {old}, so there is no upgrade")).into()
        );
    }
    let source = |side: usize| {
        let path = std::path::absolute(&paths[side]).unwrap_or(paths[side].clone());
        yaml::quoted(&path.to_string_lossy().replace("${{", "${{ '${{' }}"))
    };
    let head = format!(
        "agent: {{package: {name}}}\npackages: old\nsources:\n  old: {{dir: {}}}\n  new: {{dir: {}}}\n",
        source(0),
        source(1)
    );
    let platform = if manager == Manager::Dnf { "rocky-9" } else { "debian-12" };
    let text =
        format!("{head}matrix: {{platform: {platform}, path: {}}}\n", yaml::quoted(&format!("{old} -> {new}@new")));
    let node = yaml::parse("the packages' scenario", Location::Disk("argument".into()), text)?;
    Ok((Scenario::from_node(&name, &node)?, head))
}

fn manager_of(path: &Path) -> Result<Manager, InputError> {
    let unreadable = |cause| InputError::new(format!("cannot read {}: {cause}", path.display()));
    let names = match path.metadata().map_err(unreadable)?.is_dir() {
        true => Location::Disk(path.into()).files().map_err(unreadable)?,
        false => vec![path.into()],
    };
    let has = |end: &str| names.iter().any(|name| name.to_string_lossy().ends_with(end));
    match (has(".deb"), has(".rpm")) {
        (true, false) => Ok(Manager::Apt),
        (false, true) => Ok(Manager::Dnf),
        (true, true) => Err(InputError::new(format!("{} has both .deb and .rpm files", path.display()))
            .help("explore one format at a time")),
        (false, false) => Err(InputError::new(format!("{} is no .deb or .rpm file, and holds none", path.display()))),
    }
}

fn main_package([old, new]: &[Contents; 2], wanted: Option<&str>) -> Result<String, InputError> {
    let in_both = |names: Vec<String>| Vec::from_iter(names.into_iter().filter(|name| old.names().contains(name)));
    let (common, tops) = (in_both(new.names()), in_both(new.tops()));
    match (wanted, &tops[..]) {
        (Some(name), _) if common.iter().any(|known| known == name) => Ok(name.into()),
        (Some(name), _) => Err(InputError::new(format!("{name} is not in both releases")).help(suggest(name, &common))),
        _ if common.is_empty() => Err(InputError::new("the two releases have no package in common")),
        (None, [only]) => Ok(only.clone()),
        (None, _) => Err(InputError::new("these releases have several packages that could be meant")
            .help(format!("add --package with one of: {}", if tops.is_empty() { common } else { tops }.join(", ")))),
    }
}
