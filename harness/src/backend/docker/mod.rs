//! The Docker backend. Nothing outside this folder names bollard, and only fields of API 1.41 are used.

mod address;
pub(crate) mod containers;
mod dial;
mod exec;
pub(crate) mod images;
mod network;

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bollard::errors::Error;
use bollard::query_parameters::{ListContainersOptions, ListNetworksOptions, RemoveContainerOptions};
use futures_util::future::try_join_all;
use tokio_util::task::TaskTracker;

use super::{Access, Availability, Backend, BackendError, Group, NodeSpec};
use crate::command::Os;
use crate::transport::posix::Posix;
use crate::transport::{self, Transport};

pub(crate) use address::Address;

const RUN_LABEL: &str = "harness.run";
const GROUP_LABEL: &str = "harness.group";

#[derive(Debug, Clone)]
pub(crate) struct Docker {
    client: bollard::Docker,
    pub(crate) is_podman: bool,
    /// Requests that make something. They finish even if their caller is cancelled, so that cleanup
    /// can wait for them instead of missing what they make.
    making: TaskTracker,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct EngineInfo {
    pub(crate) version: String,
    pub(crate) os: String,
    pub(crate) architecture: String,
    pub(crate) cores: usize,
    pub(crate) memory: u64,
    pub(crate) cgroup_version: String,
    pub(crate) storage_driver: String,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "no Docker engine answers at {address}: {cause}\n  help: install and start Docker, join the group `docker`, or choose an engine with `docker context use` or DOCKER_HOST"
)]
pub(crate) struct NoEngine {
    address: String,
    cause: String,
}

impl Docker {
    pub(crate) async fn connect() -> Result<Self, NoEngine> {
        let address = Address::current();
        let connect = async {
            let client = match address.host() {
                _ if address.needs_client() => dial::client(),
                Some(host) => bollard::Docker::connect_with_host(host),
                None => bollard::Docker::connect_with_local_defaults(),
            };
            let client = client?.with_timeout(Duration::from_secs(30)).negotiate_version().await?;
            let mut parts = client.version().await?.components.into_iter().flatten();
            Ok(Self {
                is_podman: parts.any(|part| part.name.starts_with("Podman")),
                client: client.with_timeout(Duration::from_secs(900)),
                making: TaskTracker::new(),
            })
        };
        connect.await.map_err(|cause: Error| NoEngine {
            address: address.host().unwrap_or("the default socket").into(),
            cause: cause.to_string(),
        })
    }

    /// For a run that needs no engine. Nothing can listen on this port, so any request fails at once.
    pub(super) fn absent() -> Self {
        let client = bollard::Docker::connect_with_http("127.0.0.1:0", 1, bollard::API_DEFAULT_VERSION);
        Self { client: client.expect("making a client does no I/O"), is_podman: false, making: TaskTracker::new() }
    }

    pub(crate) async fn info(&self) -> Result<EngineInfo, BackendError> {
        let info = self.client.info().await.map_err(failed("ask the engine about itself"))?;
        Ok(EngineInfo {
            version: info.server_version.unwrap_or_default(),
            os: info.os_type.unwrap_or_default(),
            // Docker gives the kernel's name for it, and Podman Go's.
            architecture: info.architecture.unwrap_or_default().replace("amd64", "x86_64").replace("arm64", "aarch64"),
            cores: info.ncpu.unwrap_or(1).max(1) as usize,
            memory: info.mem_total.unwrap_or_default() as u64,
            cgroup_version: info.cgroup_version.map(|version| version.to_string()).unwrap_or_default(),
            storage_driver: info.driver.unwrap_or_default(),
        })
    }

    /// Lets the group reach another group's node by this name, until either is destroyed.
    pub(crate) async fn add_guest(&self, group: &str, name: &str, handle: &str) -> Result<(), BackendError> {
        network::connect_as(self, group, name, handle.into())
            .await
            .map_err(failed(format!("reach {handle} from {group}")))
    }

    async fn make<T, F>(&self, request: impl FnOnce(bollard::Docker) -> F) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        self.making.spawn(request(self.client.clone())).await.map_err(std::io::Error::other)?
    }

    /// The containers and the networks with a label, each as its id and its group.
    async fn labelled(&self, label: &str, value: &str) -> Result<[Vec<(String, String)>; 2], Error> {
        let filters = Some(HashMap::from([("label".into(), vec![format!("{label}={value}")])]));
        let containers = ListContainersOptions { all: true, filters: filters.clone(), ..Default::default() };
        let containers = self.client.list_containers(Some(containers)).await?;
        let networks = self.client.list_networks(Some(ListNetworksOptions { filters })).await?;
        let pair =
            |id: Option<String>, labels: Option<HashMap<String, String>>| Some((id?, labels?.remove(GROUP_LABEL)?));
        Ok([
            containers.into_iter().filter_map(|found| pair(found.id, found.labels)).collect(),
            networks.into_iter().filter_map(|found| pair(found.id, found.labels)).collect(),
        ])
    }

    async fn remove_container(&self, id: &str) -> Result<(), Error> {
        let options = RemoveContainerOptions { force: true, v: true, link: false };
        // 409: an earlier request, whose caller was cancelled or killed, is still removing it.
        remove_patiently(409, || self.client.remove_container(id, Some(options.clone()))).await
    }
}

#[async_trait]
impl Backend for Docker {
    async fn availability(&self) -> Result<Availability, String> {
        let cannot_seal =
            self.is_podman.then(|| "under Podman, a node can always reach the host and its resolver".into());
        Ok(Availability { description: "containers".into(), slowdown: 1, cannot_seal })
    }

    async fn create_group(&self, group: &Group) -> Result<(), BackendError> {
        network::create_network(self, &group.id, group.is_open).await.map_err(failed("create a network"))?;
        let start = async |spec: &NodeSpec| {
            let started =
                containers::start(self, &self.handle(&group.id, &spec.name), containers::node(group, spec)).await;
            started.map_err(failed(format!("start the node {}", spec.name)))
        };
        try_join_all(group.nodes.iter().map(start)).await.map(drop)
    }

    fn handle(&self, group: &str, node: &str) -> String {
        container_name(group, node)
    }

    async fn start_node(&self, handle: &str) -> Result<(), BackendError> {
        if self.is_running(handle).await? {
            return Ok(());
        }
        self.client.start_container(handle, None).await.map_err(failed(format!("start {handle} again")))
    }

    fn transport(&self, handle: &str, os: Os) -> Arc<dyn Transport> {
        let linux = Arc::new(Posix::new(exec::Exec { docker: self.clone(), container: handle.into() }, Os::Linux));
        if os == Os::Windows { transport::into_wine(handle, linux) } else { linux }
    }

    fn access(&self, handle: &str) -> Access {
        Access::Container(handle.into())
    }

    async fn is_running(&self, handle: &str) -> Result<bool, BackendError> {
        match self.client.inspect_container(handle, None).await {
            Ok(container) => Ok(container.state.and_then(|state| state.running) == Some(true)),
            Err(error) => unless_gone(Err(error)).map(|()| false).map_err(failed(format!("inspect {handle}"))),
        }
    }

    async fn set_link(&self, group: &str, node: &str, up: bool) -> Result<(), BackendError> {
        let verb = if up { "restore" } else { "cut" };
        network::plug(self, group, node, up).await.map_err(failed(format!("{verb} the link of {node}")))
    }

    /// A container has no console. Its journal is saved from inside.
    fn log(&self, _handle: &str) -> Option<std::path::PathBuf> {
        None
    }

    async fn groups_of(&self, run: &str) -> Result<Vec<String>, BackendError> {
        self.making.close();
        self.making.wait().await;
        let found = self.labelled(RUN_LABEL, run).await.map_err(failed("list a run's containers and networks"))?;
        Ok(found.into_iter().flatten().map(|(_, group)| group).collect::<BTreeSet<_>>().into_iter().collect())
    }

    async fn destroy_group(&self, group: &str) -> Result<(), BackendError> {
        let destroy = async {
            let [containers, networks] = self.labelled(GROUP_LABEL, group).await?;
            try_join_all(containers.iter().map(|(id, _)| self.remove_container(id))).await?;
            for (id, _) in networks {
                unless_gone(network::remove_network(self, &id).await)?;
            }
            Ok::<_, Error>(())
        };
        destroy.await.map_err(failed(format!("remove the containers and network of {group}")))
    }
}

fn labels(group: &str) -> Option<HashMap<String, String>> {
    let run = group.rsplit_once('-').map_or(group, |(run, _)| run);
    Some(HashMap::from([(RUN_LABEL.into(), run.into()), (GROUP_LABEL.into(), group.into())]))
}

fn status_of(error: &Error) -> Option<u16> {
    match error {
        Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

fn unless_gone(outcome: Result<(), Error>) -> Result<(), Error> {
    outcome.or_else(|error| if status_of(&error) == Some(404) { Ok(()) } else { Err(error) })
}

/// Asks again while the engine answers with the status `busy`.
async fn remove_patiently<F>(busy: u16, request: impl Fn() -> F) -> Result<(), Error>
where
    F: Future<Output = Result<(), Error>>,
{
    let deadline = tokio::time::Instant::now() + Duration::from_secs(120);
    loop {
        match request().await {
            Err(error) if status_of(&error) == Some(busy) && tokio::time::Instant::now() < deadline => {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            outcome => return unless_gone(outcome),
        }
    }
}

fn describe(error: &Error) -> String {
    match error {
        Error::DockerResponseServerError { message, .. } | Error::DockerStreamError { error: message } => {
            message.clone()
        }
        other => other.to_string(),
    }
}

fn failed(operation: impl Display) -> impl FnOnce(Error) -> BackendError {
    move |error| BackendError::new(operation, describe(&error))
}

fn container_name(group: &str, node: &str) -> String {
    format!("harness-{group}-{node}")
}
