//! Python wheels for sealed nodes.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use super::{OUT, Store};
use crate::cache;
use crate::command::Command;
use crate::image::ShelfLife;
use crate::image::{BuildError, Builder};
use crate::location::Location;
use crate::platform::Platform;
use crate::platform::{Manager, linux};
use crate::transport::Upload;

#[derive(Debug, Clone, Default)]
pub(crate) struct Wheels {
    /// In pip's syntax.
    pub(crate) requirements: Vec<String>,
    /// The user's own wheel files.
    pub(crate) files: Vec<Upload>,
    /// Versions to get wheels for, beside those that a node has.
    pub(crate) pythons: Vec<String>,
}

/// The wheels that the requirements and their dependencies need on each Python, for a node's folder of wheels.
pub(crate) async fn wheels(
    store: &Store,
    requirements: &[String],
    pythons: BTreeSet<&str>,
) -> Result<Vec<Upload>, BuildError> {
    let (tools, architecture) = (Location::builtin("guest/wheels"), store.builds.engine.architecture.as_str());
    let script = tools.join("fetch.sh").read().expect("the guest scripts are embedded");
    let mut uploads = Vec::new();
    for python in pythons {
        let inputs =
            requirements.iter().map(String::as_bytes).chain([python.as_bytes(), architecture.as_bytes(), &script]);
        let start = async {
            let work = format!("fetch wheels for Python {python}");
            store.builds.require_network(&work)?;
            let image = store.builds.builder_image(&Platform::default_linux(), &tools.join("setup.sh")).await?;
            Builder::start(&store.builds, &image, Manager::Apt, work).await
        };
        let fill = async |builder: &Builder<'_>, folder: &Path| {
            builder.put(&[Upload::bytes("/build/fetch.sh", script.clone())]).await?;
            let fetch = Command::argv(["bash", "fetch.sh", python]).stdin(requirements.join("\n"));
            let names = builder.run(fetch.timeout(Duration::from_secs(1800))).await?;
            for name in names.lines().filter_map(|line| Path::new(line).file_name()) {
                builder.get(&format!("{OUT}/{}", name.display()), &folder.join(name)).await?;
            }
            Ok(())
        };
        let folder =
            store.cached_folder(&format!("wheels-{}", cache::key(inputs)), ShelfLife::Limited, start, fill).await?;
        let names = Location::Disk(folder.clone()).names().map_err(|cause| store.builds.cache.error(cause))?;
        uploads.extend(
            names
                .iter()
                .filter(|name| *name != cache::SEAL)
                .map(|name| Upload::host_file(format!("{}/{name}", linux::WHEELS), folder.join(name))),
        );
    }
    Ok(uploads)
}
