//! The transport contract on a real node. It lives here because making a node takes an image.

use crate::backend::docker::Docker;
use crate::backend::{Backend, NodeSpec};
use crate::cache::Cache;
use crate::event::Events;
use crate::image::Workshop;
use crate::platform::{Platform, linux};
use crate::state::State;
use crate::transport::contract;

#[tokio::test]
async fn the_docker_transport_keeps_the_contract() {
    let docker = Docker::connect().await.unwrap_or_else(|error| panic!("this test needs an engine: {error}"));
    let state = State::open(&Docker::address()).unwrap();
    let run = state.begin_run().unwrap();
    let workshop =
        Workshop::new(docker.clone(), Cache::open().unwrap(), Events::new(drop), &run.id, docker.info().await.unwrap());
    let (platform, group) = (Platform::default_linux(), workshop.new_group());
    let image = workshop.node_image(&platform).await.unwrap().id;
    docker.create_group(&group, false).await.unwrap();
    let transport = docker.transport(
        &docker.create_node(&group, &NodeSpec { name: "node".into(), image, ..NodeSpec::default() }).await.unwrap(),
    );
    transport.put(&linux::scripts(platform.manager().unwrap())).await.unwrap();
    assert!(transport.run(&linux::await_boot()).await.unwrap().succeeded());

    let checked = tokio::spawn(async move { contract::holds_for(transport.as_ref()).await }).await;
    super::sweep::sweep(&docker, &state, run).await.unwrap();
    checked.unwrap();
}
