//! A network for each group.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use bollard::errors::Error;
use bollard::models::{
    EndpointSettings, Ipam, IpamConfig, NetworkConnectRequest, NetworkCreateRequest, NetworkDisconnectRequest,
};

use super::{Docker, containers, labels, status_of};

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

impl Docker {
    pub(super) async fn create_network(&self, group: &str, is_open: bool) -> Result<(), Error> {
        let mut attempt = 0;
        loop {
            let request = request(group, RandomState::new().hash_one(attempt) % SUBNETS, is_open);
            attempt += 1;
            match self.make(|client| async move { client.create_network(request).await }).await {
                // 403: the subnet is taken.
                Err(error) if status_of(&error) == Some(403) && attempt < ATTEMPTS => {}
                outcome => return outcome.map(drop),
            }
        }
    }

    pub(super) async fn connect_as(&self, group: &str, alias: &str, container: String) -> Result<(), Error> {
        let (network, request) =
            (name(group), NetworkConnectRequest { container, endpoint_config: Some(endpoint(alias)) });
        self.make(|client| async move { client.connect_network(&network, request).await }).await
    }

    /// Call once the group's own containers are gone. What is left in it belongs to another group.
    pub(super) async fn remove_network(&self, id: &str) -> Result<(), Error> {
        for container in self.client.inspect_network(id, None).await?.containers.unwrap_or_default().into_keys() {
            // It may be on its way out itself. If it is still there, the removal says so.
            self.client.disconnect_network(id, NetworkDisconnectRequest { container, force: Some(true) }).await.ok();
        }
        self.client.remove_network(id).await
    }

    pub(super) async fn plug(&self, group: &str, node: &str, up: bool) -> Result<(), Error> {
        let (network, container) = (name(group), containers::name(group, node));
        if up {
            self.connect_as(group, node, container).await
        } else {
            self.client.disconnect_network(&network, NetworkDisconnectRequest { container, force: None }).await
        }
    }
}
