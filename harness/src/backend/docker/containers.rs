//! The two kinds of container: nodes, and builders on the host's network.

use std::collections::HashMap;
use std::time::Duration;

use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, HostConfig, HostConfigCgroupnsModeEnum, NetworkingConfig, PortBinding};
use bollard::query_parameters::{CreateContainerOptions, KillContainerOptions};

use super::container_name;
use super::{Docker, failed, labels, network};
use crate::backend::{BackendError, Group, NodeSpec, Origin};

/// Installed by `bootable.sh`.
const INIT: &str = "/usr/local/sbin/harness-init";

/// What systemd takes as a request to shut down.
const SHUT_DOWN: &str = "SIGRTMIN+3";

fn in_memory<'a>(folders: impl IntoIterator<Item = &'a str>) -> HashMap<String, String> {
    folders.into_iter().map(|folder| (folder.into(), "rw,exec,suid,mode=755".into())).collect()
}

pub(super) fn node(Group { id: group, is_open, .. }: &Group, spec: &NodeSpec) -> ContainerCreateBody {
    let Origin::Image(image) = &spec.origin else { unreachable!("a container starts from an image") };
    let mut tmpfs = in_memory(spec.in_memory.iter().map(String::as_str).chain(["/run"]));
    tmpfs.insert("/run/lock".into(), "rw,mode=1777".into());
    let mut ports: HashMap<String, Option<Vec<PortBinding>>> = HashMap::new();
    for (host, node) in &spec.ports {
        let binding = PortBinding { host_ip: Some("127.0.0.1".into()), host_port: Some(host.to_string()) };
        ports.entry(format!("{node}/tcp")).or_default().get_or_insert_default().push(binding);
    }
    let memory = spec.memory.map(|bytes| bytes as i64);
    ContainerCreateBody {
        exposed_ports: Some(ports.keys().cloned().collect()),
        // So that `docker stop` leaves a node sound.
        stop_signal: Some(SHUT_DOWN.into()),
        image: Some(image.clone()),
        hostname: spec.hostname.clone().or(Some(spec.name.clone())),
        entrypoint: Some(vec![INIT.into()]),
        env: Some(vec!["container=docker".into()]),
        labels: labels(group),
        host_config: Some(HostConfig {
            // systemd mounts its cgroups, which Docker's AppArmor profile forbids too. SYS_PTRACE lets
            // the probes read the memory maps of other users' processes.
            cap_add: Some(vec!["SYS_ADMIN".into(), "SYS_PTRACE".into()]),
            security_opt: Some(vec!["apparmor=unconfined".into()]),
            cgroupns_mode: Some(HostConfigCgroupnsModeEnum::PRIVATE),
            tmpfs: Some(tmpfs),
            network_mode: Some(network::name(group)),
            // In a sealed group, other names go to the node's own loopback, where they fail at once.
            dns: (!is_open).then(|| vec!["127.0.0.1".into()]),
            dns_search: (!is_open).then(|| vec![".".into()]),
            port_bindings: Some(ports),
            memory,
            memory_swap: memory,
            ..Default::default()
        }),
        networking_config: Some(NetworkingConfig {
            endpoints_config: Some(HashMap::from([(network::name(group), network::endpoint(&spec.name))])),
        }),
        ..Default::default()
    }
}

/// Starts an idle container that can reach what the engine's host can, and returns its handle.
pub(crate) async fn create_builder(docker: &Docker, group: &str, image: &str) -> Result<String, BackendError> {
    let handle = container_name(group, "builder");
    let body = ContainerCreateBody {
        image: Some(image.into()),
        entrypoint: Some(vec!["sleep".into(), "infinity".into()]),
        user: Some("root".into()),
        labels: labels(group),
        host_config: Some(HostConfig {
            network_mode: Some("host".into()),
            tmpfs: Some(in_memory(["/build"])),
            ..Default::default()
        }),
        ..Default::default()
    };
    start(docker, &handle, body).await.map_err(failed(format!("start a builder from {image}")))?;
    Ok(handle)
}

/// Kills all its processes, and starts it again with its disk as it is.
pub(crate) async fn restart(docker: &Docker, handle: &str) -> Result<(), BackendError> {
    let restart = async {
        end(docker, handle, "SIGKILL").await?;
        docker.client.start_container(handle, None).await
    };
    restart.await.map_err(failed(format!("restart {handle}")))
}

/// Has systemd shut it down, and starts it again. Returns false if the shutdown took longer than `limit`.
pub(crate) async fn reboot(docker: &Docker, handle: &str, limit: Duration) -> Result<bool, BackendError> {
    let Ok(ended) = tokio::time::timeout(limit, end(docker, handle, SHUT_DOWN)).await else {
        return restart(docker, handle).await.map(|()| false);
    };
    let start = async { ended.and(docker.client.start_container(handle, None).await) };
    start.await.map(|()| true).map_err(failed(format!("restart {handle}")))
}

async fn end(docker: &Docker, handle: &str, signal: &str) -> Result<(), Error> {
    docker.client.kill_container(handle, Some(KillContainerOptions { signal: signal.into() })).await?;
    while docker.client.inspect_container(handle, None).await?.state.and_then(|state| state.running) == Some(true) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

pub(super) async fn start(docker: &Docker, name: &str, body: ContainerCreateBody) -> Result<(), Error> {
    let options = CreateContainerOptions { name: Some(name.into()), ..Default::default() };
    docker
        .make(|client| async move {
            let container = client.create_container(Some(options), body).await?;
            client.start_container(&container.id, None).await
        })
        .await
}
