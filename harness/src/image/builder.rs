//! A container for one fetch or build, with the host's network, certificates and index settings.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{BuildContext, BuildError, Image};
use crate::backend::Backend;
use crate::backend::docker::containers;
use crate::cache;
use crate::command::{Command, Exit, Os, Output, tail};
use crate::cores::{Core, Rank};
use crate::event::Waiting;
use crate::platform::{Manager, system};
use crate::transport::{Content, Transport, Upload};

const PASSED_ON: [&str; 13] = [
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST",
    "PIP_DEFAULT_TIMEOUT",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "CONDA_CHANNEL_ALIAS",
];

/// The host's settings are put in memory, so that a saved image holds none of them.
const CERTIFICATES: &str = "/build/.host/certificates.pem";
const PIP_CONFIG: &str = "/build/.host/pip.conf";

/// The exit code by which a script says that what it was asked for can never be made.
const CANNOT_BE_BUILT: Exit = Exit::Code(3);

pub(crate) struct Builder<'a> {
    builds: &'a BuildContext,
    /// Of the packages that it makes.
    pub(crate) manager: Manager,
    work: String,
    group: String,
    handle: String,
    transport: Arc<dyn Transport>,
    env: Vec<(String, String)>,
    _core: Core,
    _progress: Waiting,
}

impl<'a> Builder<'a> {
    /// `work` completes "cannot …".
    pub(crate) async fn start(
        builds: &'a BuildContext,
        image: &Image,
        manager: Manager,
        work: String,
    ) -> Result<Self, BuildError> {
        let (builder, mut files) = Self::idle(builds, image, manager, work).await?;
        files.extend(system::scripts(if manager.os().is_linux() { manager } else { Manager::Apt }));
        builder.put(&files).await?;
        Ok(builder)
    }

    /// For an image as its makers publish it, which may have no tar. It gets only `files`, one at a time.
    pub(super) async fn start_with(
        builds: &'a BuildContext,
        image: &Image,
        manager: Manager,
        work: String,
        files: &[Upload],
    ) -> Result<Self, BuildError> {
        let (builder, of_host) = Self::idle(builds, image, manager, work).await?;
        for file in of_host.iter().chain(files) {
            let bytes = match &file.content {
                Content::Bytes(bytes) => bytes.clone(),
                Content::HostFile(path) => std::fs::read(path)
                    .map_err(|cause| BuildError::Failed(format!("cannot read {}: {cause}", path.display())))?,
            };
            let write = Command::argv(["sh", "-c", r#"mkdir -p "${0%/*}" && cat >"$0""#, &file.name()]);
            builder.run(write.stdin(bytes)).await?;
        }
        Ok(builder)
    }

    /// With the host's settings that it has yet to be given.
    async fn idle(
        builds: &'a BuildContext,
        image: &Image,
        manager: Manager,
        work: String,
    ) -> Result<(Self, Vec<Upload>), BuildError> {
        let core = builds.cores.acquire(Rank::Build).await;
        let progress = builds.begin(&work);
        let group = builds.new_group();
        let handle = containers::create_builder(&builds.docker, &group, &image.id).await?;
        let transport = builds.docker.transport(&handle, Os::Linux);

        let mut env: Vec<_> =
            PASSED_ON.iter().filter_map(|name| Some((name.to_string(), std::env::var(name).ok()?))).collect();
        let mut files = Vec::new();
        if let Some(bundle) = first_file(
            "SSL_CERT_FILE",
            ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"].map(Into::into),
        ) {
            files.push(Upload::host_file(CERTIFICATES, bundle));
            env.extend(
                ["SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]
                    .map(|name| (name.into(), CERTIFICATES.into())),
            );
        }
        let home = etcetera::home_dir().unwrap_or_default();
        if let Some(config) = first_file(
            "PIP_CONFIG_FILE",
            [home.join(".config/pip/pip.conf"), home.join(".pip/pip.conf"), "/etc/pip.conf".into()],
        ) {
            files.push(Upload::host_file(PIP_CONFIG, config));
            env.push(("PIP_CONFIG_FILE".into(), PIP_CONFIG.into()));
        }
        Ok((Self { builds, manager, work, group, handle, transport, env, _core: core, _progress: progress }, files))
    }

    pub(super) fn handle(&self) -> &str {
        &self.handle
    }

    pub(crate) async fn put(&self, files: &[Upload]) -> Result<(), BuildError> {
        Ok(self.transport.put(files).await?)
    }

    /// `host` is in the cache.
    pub(crate) async fn get(&self, guest: &str, host: &Path) -> Result<(), BuildError> {
        self.transport.get(guest, host).await.map_err(|error| {
            BuildError::Failed(format!(
                "{error}; if the cache's disk is full, free some space or set HARNESS_CACHE_DIR"
            ))
        })
    }

    /// Returns the standard output of a command that must succeed.
    pub(crate) async fn run(&self, command: Command) -> Result<String, BuildError> {
        self.run_script(command, false).await
    }

    /// For a `build.sh`, which alone may say that what it is asked for cannot be built.
    pub(crate) async fn build(&self, command: Command) -> Result<(), BuildError> {
        self.run_script(command, true).await.map(drop)
    }

    async fn run_script(&self, mut command: Command, may_decline: bool) -> Result<String, BuildError> {
        command.env.extend(self.env.iter().cloned());
        let output = self.transport.run(&command.folder("/build")).await?;
        let work = &self.work;
        match output.exit {
            Exit::Code(0) => Ok(output.stdout),
            CANNOT_BE_BUILT if may_decline => {
                Err(BuildError::Unavailable(format!("cannot {work}: {}", tail(&output.stderr, 1).concat())))
            }
            _ => Err(BuildError::Failed(format!(
                "cannot {work}: {}{}",
                output.describe_failure(),
                self.save_log(&output)
            ))),
        }
    }

    fn save_log(&self, output: &Output) -> String {
        let path = self.builds.cache.entry(&format!("failed-{}.log", cache::key([&self.work])));
        let saved = std::fs::write(&path, crate::secrets::mask(&[&*output.stdout, &*output.stderr].concat()));
        saved.map(|()| format!("\nthe whole log is in {}", path.display())).unwrap_or_default()
    }

    /// Removes the container and hands `outcome` on.
    pub(crate) async fn finish<T>(&self, outcome: Result<T, BuildError>) -> Result<T, BuildError> {
        let removed = self.builds.docker.destroy_group(&self.group).await;
        let value = outcome?;
        removed?;
        Ok(value)
    }
}

fn first_file(variable: &str, usual: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).into_iter().chain(usual).find(|path| path.is_file())
}
