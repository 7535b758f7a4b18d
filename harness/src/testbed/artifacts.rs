//! The images and packages of a cell, all fetched before its first node starts.

use std::collections::HashMap;

use futures_util::future::{OptionFuture, join_all};

use super::offers::{Content, Offers, offers_for};

use crate::backend::{Kind, Origin};
use crate::image::Image;
use crate::location::Location;
use crate::outcome::Abort;
use crate::packages::{Offer, Release, Store};
use crate::plan::{Cell, NodePlan, Software};
use crate::results::Inputs;

#[derive(Default)]
pub(crate) struct Artifacts {
    /// By node, as is the next. Outside Docker, an image only tells which dependencies a node may lack.
    pub(crate) images: Vec<Option<Image>>,
    pub(crate) origins: Vec<Origin>,
    offers: Vec<(usize, Release, Content, Offer)>,
    equipment: HashMap<usize, Offer>,
}

impl Artifacts {
    pub(crate) async fn gather(store: &Store, cell: &Cell) -> Result<Self, Abort> {
        let mut images = Vec::new();
        // Agents first: theirs is the platform that may not be had, and then nothing more is built.
        for node in cell.nodes.iter().rev() {
            let image = node.platform.has_image().then(|| store.builds.node_image(&node.platform));
            images.insert(0, OptionFuture::from(image).await.transpose()?);
        }
        let origins = join_all(cell.nodes.iter().zip(&images).map(|(node, image)| origin(store, node, image.as_ref())));
        let offers = join_all(cell.machines().map(|(node, _)| offers_for(store, cell, node, images[node].as_ref())));
        let (origins, offers) = tokio::join!(origins, offers);
        let origins = origins.into_iter().collect::<Result<_, _>>()?;
        let mut artifacts = Self { origins, images, ..Self::default() };
        for ((node, _), of_machine) in cell.machines().zip(offers) {
            let Offers { releases, equipment } = of_machine?;
            artifacts.offers.extend(releases.into_iter().map(|(release, kind, offer)| (node, release, kind, offer)));
            artifacts.equipment.extend(equipment.map(|offer| (node, offer)));
        }
        Ok(artifacts)
    }

    #[cfg(test)]
    pub(crate) fn of(node: usize, offers: impl Iterator<Item = (Release, Offer)>) -> Self {
        Self {
            offers: offers.map(|(release, offer)| (node, release, Content::Agent, offer)).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn offer(&self, node: usize, release: &Release) -> &Offer {
        self.find(node, release, &Content::Agent)
    }

    pub(crate) fn with_new_system(&self, node: usize, release: &Release) -> &Offer {
        self.find(node, release, &Content::System)
    }

    pub(crate) fn equipment(&self, node: usize) -> &Offer {
        &self.equipment[&node]
    }

    pub(crate) fn software(&self, node: usize, software: &Software) -> &Offer {
        self.find(node, &software.release, &Content::Software(software.package.clone()))
    }

    fn find(&self, node: usize, release: &Release, content: &Content) -> &Offer {
        let found =
            self.offers.iter().find(|(other, offered, name, _)| (*other, offered, name) == (node, release, content));
        &found.expect("every release of the cell was gathered").3
    }

    pub(crate) fn inputs(&self, cell: &Cell) -> Inputs {
        let mut inputs = Inputs::default();
        for (node, _, content, offer) in &self.offers {
            let version = match content {
                Content::Software(package) => format!("{package} {}", offer.version),
                Content::Agent | Content::System => offer.version.to_string(),
            };
            inputs.versions.entry(cell.nodes[*node].name.clone()).or_default().push(version);
            // The index is the harness's own making.
            inputs.packages.extend(offer.checksums.iter().filter(|(name, _)| !name.contains('/')).cloned());
        }
        inputs.images.extend(
            cell.nodes
                .iter()
                .zip(&self.images)
                .filter_map(|(node, image)| Some((node.platform.name.clone(), image.as_ref()?.id.clone()))),
        );
        inputs
    }

    pub(crate) fn sources(&self) -> Vec<String> {
        Vec::from_iter(
            self.offers.iter().map(|(_, release, ..)| release.source.to_string()).collect::<indexmap::IndexSet<_>>(),
        )
    }

    pub(crate) fn notes(&self, cell: &Cell) -> Vec<String> {
        let images = cell.nodes.iter().zip(&self.images).zip(&self.origins).map(|((node, image), origin)| {
            let image = image.as_ref().map_or("", |image| &image.origin);
            let origin = match origin {
                Origin::Image(_) => image.into(),
                Origin::BuiltDisk(_) => format!("a disk built of {image}"),
                Origin::CloudImage(file) => format!("the cloud image {}", file.display()),
                Origin::VagrantBox(name) => format!("the box {name}"),
                Origin::Host(_) | Origin::ThisMachine => format!("{}, not sealed", node.borrowed().unwrap_or_default()),
            };
            format!("{}: {origin}", node.platform.name)
        });
        let packages = self.offers.iter().flat_map(|(_, release, _, offer)| {
            std::iter::once(format!("from {}", release.source))
                .chain(offer.notes.iter().cloned())
                .map(|note| format!("{}: {note}", release.version))
        });
        images.chain(packages).collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }
}

async fn origin(store: &Store, node: &NodePlan, image: Option<&Image>) -> Result<Origin, Abort> {
    let (platform, planned) = (&node.platform, "planning skips a cell that lacks it");
    Ok(match (node.backend, platform.cloud_image()) {
        (Kind::Docker, _) => Origin::Image(image.expect(planned).id.clone()),
        (Kind::Qemu, None) => {
            Origin::BuiltDisk(crate::image::disk::disk(&store.builds, &platform.name, image.expect(planned)).await?)
        }
        (Kind::Qemu, Some(Location::Disk(file))) if file.is_file() => Origin::CloudImage(file.clone()),
        (Kind::Qemu, Some(file)) => {
            return Err(Abort::Unavailable(format!("the cloud image {file} is not on this host")));
        }
        (Kind::Vagrant, _) => Origin::VagrantBox(platform.vagrant_box().expect(planned).into()),
        (Kind::Ssh, _) => Origin::Host(node.host.as_ref().expect(planned).for_ssh()),
        (Kind::Local, _) => Origin::ThisMachine,
    })
}
