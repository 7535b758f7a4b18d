//! A vendor's installers for Windows and macOS. The host's own curl fetches them, since a runner with one of
//! those systems has no engine for a builder.

use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use tokio::process::Command;

use super::repository::without_login;
use super::{PackageSet, Repository, Store};
use crate::image::BuildError;
use crate::image::ShelfLife;
use crate::platform::Manager;
use crate::version::Version;
use crate::{cache, host};

const RELEASE: &str = "{release}";

fn address(repository: &Repository, manager: Manager) -> Result<&str, BuildError> {
    let url = if manager == Manager::Msi { &repository.msi } else { &repository.pkg };
    url.as_deref()
        .ok_or_else(|| BuildError::Failed(format!("{repository} has no {} packages; use `dir`", manager.format())))
}

/// From the page that lists the releases' folders. Whether an `exact` one exists shows when it is fetched.
pub(super) async fn installer_releases(
    store: &Store,
    repository: &Repository,
    manager: Manager,
    exact: Option<&[Version]>,
) -> Result<Vec<Version>, BuildError> {
    static FOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"href="([^"/]+)/""#).expect("a valid pattern"));
    let url = address(repository, manager)?.split(RELEASE).next().unwrap_or_default();
    if let Some(exact) = exact {
        return Ok(exact.into());
    }
    Ok(FOLDER.captures_iter(&page(store, url).await?).filter_map(|found| found[1].parse().ok()).collect())
}

pub(super) async fn download_installer(
    store: &Store,
    repository: &Repository,
    release: &Version,
    manager: Manager,
) -> Result<PackageSet, BuildError> {
    let (url, cache) = (address(repository, manager)?.replace(RELEASE, release.as_str()), &store.builds.cache);
    let checksum =
        page(store, &format!("{url}.sha256")).await?.split_whitespace().next().unwrap_or_default().to_lowercase();
    let (name, file) =
        (format!("installer-{}", cache::key([&url, &checksum])), url.rsplit('/').next().unwrap_or_default());
    let fill = async |folder: &Path| {
        curl(store, &url, Some(&folder.join(file))).await?;
        match cache::digest_of(&folder.join(file)).map_err(|cause| cache.error(cause))? == checksum {
            true => Ok(()),
            false => Err(BuildError::Failed(format!("{} does not have its published checksum", without_login(&url)))),
        }
    };
    let get = store.builds.entry(&name, ShelfLife::Unlimited, fill);
    Ok(PackageSet::of_installers([store.entries.get(&name, get).await?.join(file)], manager))
}

async fn page(store: &Store, url: &str) -> Result<String, BuildError> {
    store.cached_text(&format!("page-{}", cache::key([url])), |_, _| false, curl(store, url, None)).await
}

async fn curl(store: &Store, url: &str, to: Option<&Path>) -> Result<String, BuildError> {
    let work = format!("download {}", without_login(url));
    store.builds.require_network(&work)?;
    let _work = store.builds.begin(&work);
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--silent", "--show-error", "--location", "--globoff", "--retry", "3"]);
    // The address may hold a login, and any user of the host can read a command line.
    let write = || {
        let mut file = tempfile::NamedTempFile::new()?;
        writeln!(file, "url = {}", serde_json::Value::from(url)).map(|()| file.into_temp_path())
    };
    let config = write().map_err(|cause| BuildError::Failed(format!("cannot {work}: {cause}")))?;
    curl.args(["--connect-timeout", "30", "--speed-time", "30", "--config"]).arg(&config);
    if let Some(file) = to {
        curl.arg("--output").arg(file);
    }
    host::run(&mut curl).await.map_err(|cause| BuildError::Failed(format!("cannot {work}: {cause}")))
}
