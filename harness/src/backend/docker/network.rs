//! A network for each group.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use bollard::errors::Error;
use bollard::models::{
    EndpointSettings, Ipam, IpamConfig, NetworkConnectRequest, NetworkCreateRequest, NetworkDisconnectRequest,
};

use super::{Docker, container_name, labels, remove_patiently, status_of};

/// Docker's own pools hold only about thirty networks, so 10.213.0.0/16 is cut into /26 subnets.
const SUBNETS: u64 = 1024;
const ATTEMPTS: u64 = 64;

pub(super) fn name(group: &str) -> String {
    format!("harness-{group}")
}

pub(super) fn endpoint(node: &str) -> EndpointSettings {
    EndpointSettings { aliases: Some(vec![node.into()]), ..Default::default() }
}

fn request(group: &str, slot: u64, is_open: bool) -> NetworkCreateRequest {
    let subnet = format!("10.213.{}.{}/26", slot / 4, slot % 4 * 64);
    NetworkCreateRequest {
        name: name(group),
        internal: Some(!is_open),
        // Without an address on the bridge, the host is out of the nodes' reach and gains no route.
        options: Some(HashMap::from([("com.docker.network.bridge.inhibit_ipv4".into(), (!is_open).to_string())])),
        ipam: Some(Ipam {
            config: Some(vec![IpamConfig { subnet: Some(subnet), ..Default::default() }]),
            ..Default::default()
        }),
        labels: labels(group),
        ..Default::default()
    }
}

pub(super) async fn create_network(docker: &Docker, group: &str, is_open: bool) -> Result<(), Error> {
    let mut attempt = 0;
    loop {
        let request = request(group, RandomState::new().hash_one(attempt) % SUBNETS, is_open);
        attempt += 1;
        match docker.make(|client| async move { client.create_network(request).await }).await {
            // 403: the subnet is taken.
            Err(error) if status_of(&error) == Some(403) && attempt < ATTEMPTS => {}
            outcome => return outcome.map(drop),
        }
    }
}

pub(super) async fn connect_as(docker: &Docker, group: &str, alias: &str, container: String) -> Result<(), Error> {
    let (network, request) = (name(group), NetworkConnectRequest { container, endpoint_config: Some(endpoint(alias)) });
    docker.make(|client| async move { client.connect_network(&network, request).await }).await
}

/// Call once the group's own containers are gone. What is left in it belongs to another group.
pub(super) async fn remove_network(docker: &Docker, id: &str) -> Result<(), Error> {
    for container in docker.client.inspect_network(id, None).await?.containers.unwrap_or_default().into_keys() {
        // It may be on its way out itself. If it is still there, the removal says so.
        docker.client.disconnect_network(id, NetworkDisconnectRequest { container, force: Some(true) }).await.ok();
    }
    // 403: a container on its way out still counts for a moment after it is no longer listed.
    remove_patiently(403, || docker.client.remove_network(id)).await
}

pub(super) async fn plug(docker: &Docker, group: &str, node: &str, up: bool) -> Result<(), Error> {
    let (network, container) = (name(group), container_name(group, node));
    if up {
        connect_as(docker, group, node, container).await
    } else {
        docker.client.disconnect_network(&network, NetworkDisconnectRequest { container, force: None }).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::{Backend, Group, NodeSpec, Origin};
    use crate::platform::Platform;
    use crate::session::transport_tests::begin_real_run;

    #[tokio::test]
    async fn a_network_is_removed_while_the_engine_is_still_letting_go_of_a_guest() {
        let (_state, run, backends, builds) = begin_real_run().await;
        let docker = &backends.docker;
        let image = builds.node_image(&Platform::default_linux()).await.unwrap().id;

        // The moment is short, so one round may miss it.
        for _ in 0..5 {
            let [home, visited] = [vec![NodeSpec::new("guest", Origin::Image(image.clone()))], vec![]]
                .map(|nodes| Group { id: builds.new_group(), is_open: false, nodes });
            docker.create_group(&home).await.unwrap();
            docker.create_group(&visited).await.unwrap();
            docker.add_guest(&visited.id, "guest", &docker.handle(&home.id, "guest")).await.unwrap();
            let network = name(&visited.id);
            let once_unlisted = async {
                while !docker.client.inspect_network(&network, None).await?.containers.unwrap_or_default().is_empty() {}
                remove_network(docker, &network).await
            };
            let (destroyed, removed) = tokio::join!(docker.destroy_group(&home.id), once_unlisted);
            destroyed.unwrap();
            removed.unwrap();
        }
        assert_eq!(docker.groups_of(&run.id).await.unwrap(), [""; 0]);
        run.release().unwrap();
    }
}
