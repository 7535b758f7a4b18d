//! The engine's image store.

use std::collections::HashMap;
use std::time::Duration;

use bollard::auth::DockerCredentials;
use bollard::models::ContainerConfig;
use bollard::query_parameters::{
    BuildImageOptions, CommitContainerOptions, CreateImageOptions, ListImagesOptions, RemoveImageOptions,
};
use docker_credential::DockerCredential;
use futures_util::TryStreamExt;
use tokio_util::io::ReaderStream;

use super::{Docker, describe, failed, unless_gone};
use crate::backend::BackendError;
use crate::command::tail;

const PULL_DEADLINE: Duration = Duration::from_secs(900);

pub(crate) async fn image_id(docker: &Docker, name: &str) -> Result<Option<String>, BackendError> {
    match docker.client.inspect_image(name).await {
        Ok(image) => Ok(image.id),
        Err(error) => unless_gone(Err(error)).map(|()| None).map_err(failed(format!("inspect the image {name}"))),
    }
}

pub(crate) async fn is_from_registry(docker: &Docker, name: &str) -> Result<bool, BackendError> {
    let image = docker.client.inspect_image(name).await.map_err(failed(format!("inspect the image {name}")))?;
    Ok(image.repo_digests.is_some_and(|digests| !digests.is_empty()))
}

/// The inner error says why the registry did not deliver; the outer one, that the engine broke.
pub(crate) async fn pull(docker: &Docker, name: &str) -> Result<Result<(), String>, BackendError> {
    // Without a tag the engine would pull every tag there is.
    let tagged = name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
    let options = CreateImageOptions {
        from_image: Some(name.into()),
        tag: (!tagged).then(|| "latest".into()),
        ..Default::default()
    };
    let pull = docker.client.create_image(Some(options), None, credentials(name)).try_for_each(async |_| Ok(()));
    let refusal = match tokio::time::timeout(PULL_DEADLINE, pull).await {
        Ok(Ok(())) => return Ok(Ok(())),
        Ok(Err(error)) => describe(&error),
        Err(_) => format!("no end after {} s", PULL_DEADLINE.as_secs()),
    };
    docker.client.ping().await.map_err(failed(format!("pull {name}")))?;
    Ok(Err(refusal))
}

/// `context` is a tar archive that holds `dockerfile`. The inner error is the build's own.
pub(crate) async fn build(
    docker: &Docker,
    name: &str,
    dockerfile: &str,
    context: tokio::fs::File,
) -> Result<Result<(), String>, BackendError> {
    let options = BuildImageOptions {
        t: Some(name.into()),
        dockerfile: dockerfile.into(),
        rm: true,
        forcerm: true,
        networkmode: Some("host".into()),
        ..Default::default()
    };
    let mut log = String::new();
    let steps = docker.client.build_image(options, None, Some(bollard::body_try_stream(ReaderStream::new(context))));
    let built = steps.map_ok(|step| log.extend(step.stream)).try_collect::<()>().await;
    docker.client.ping().await.map_err(failed(format!("build the image {name}")))?;
    Ok(built.map_err(|error| format!("{}\n{}", describe(&error), tail(&console::strip_ansi_codes(&log), 8).join("\n"))))
}

/// Makes an image of a tar archive of a root filesystem.
pub(crate) async fn import(docker: &Docker, name: &str, archive: tokio::fs::File) -> Result<(), BackendError> {
    let options = CreateImageOptions { from_src: Some("-".into()), repo: Some(name.into()), ..Default::default() };
    let body = bollard::body_try_stream(ReaderStream::with_capacity(archive, 1 << 20));
    let import = docker.client.create_image(Some(options), Some(body), None).try_for_each(async |_| Ok(()));
    import.await.map_err(failed(format!("import the image {name}")))
}

pub(crate) async fn commit(docker: &Docker, handle: &str, name: &str) -> Result<(), BackendError> {
    let (repo, tag) = name.rsplit_once(':').unwrap_or((name, "latest"));
    let options = CommitContainerOptions {
        container: Some(handle.into()),
        repo: Some(repo.into()),
        tag: Some(tag.into()),
        ..Default::default()
    };
    // An image would hand its builder's labels on to a container that the user starts from it.
    let blank = [super::RUN_LABEL, super::GROUP_LABEL].map(|label| (label.to_string(), String::new()));
    let config = ContainerConfig { labels: Some(blank.into()), ..Default::default() };
    docker.client.commit_container(options, config).await.map(drop).map_err(failed(format!("save the image {name}")))
}

pub(crate) async fn top_layer_size(docker: &Docker, name: &str) -> Result<u64, BackendError> {
    let layers = docker.client.image_history(name).await.map_err(failed(format!("inspect the image {name}")))?;
    Ok(layers.first().map_or(0, |layer| layer.size.max(0) as u64))
}

/// False if a container has it.
pub(crate) async fn remove_unless_used(docker: &Docker, name: &str) -> Result<bool, BackendError> {
    match docker.client.remove_image(name, None::<RemoveImageOptions>, None).await {
        Err(error) if super::status_of(&error) == Some(409) => Ok(false),
        outcome => unless_gone(outcome.map(drop)).map(|()| true).map_err(failed(format!("remove the image {name}"))),
    }
}

/// The names of a repository's images, each with its tag.
pub(crate) async fn names_in(docker: &Docker, repository: &str) -> Result<Vec<String>, BackendError> {
    let filters = Some(HashMap::from([("reference".into(), vec![repository.into()])]));
    let images = docker.client.list_images(Some(ListImagesOptions { filters, ..Default::default() })).await;
    let tags = images.map_err(failed("list images"))?.into_iter().flat_map(|image| image.repo_tags);
    Ok(tags.filter(|tag| tag.starts_with(&format!("{repository}:"))).collect())
}

/// Removes every tag of a repository and returns their number.
pub(crate) async fn remove_images(docker: &Docker, repository: &str) -> Result<usize, BackendError> {
    let tags = names_in(docker, repository).await?;
    for tag in &tags {
        let removal = docker.client.remove_image(tag, None::<RemoveImageOptions>, None).await;
        unless_gone(removal.map(drop)).map_err(failed(format!("remove the image {tag}")))?;
    }
    Ok(tags.len())
}

/// What `docker login` stored for the image's registry.
fn credentials(image: &str) -> Option<DockerCredentials> {
    let registry = image
        .split_once('/')
        .map(|(first, _)| first)
        .filter(|first| first.contains(['.', ':']) || *first == "localhost");
    let server = registry.filter(|registry| *registry != "docker.io").unwrap_or("https://index.docker.io/v1/");
    let anonymous = DockerCredentials { serveraddress: Some(server.into()), ..Default::default() };
    Some(match docker_credential::get_credential(server).ok()? {
        DockerCredential::IdentityToken(token) => DockerCredentials { identitytoken: Some(token), ..anonymous },
        DockerCredential::UsernamePassword(user, password) => {
            DockerCredentials { username: Some(user), password: Some(password), ..anonymous }
        }
    })
}
