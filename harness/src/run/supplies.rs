//! The images and packages of a cell, all fetched before its first node starts.

use futures_util::future::join_all;

use super::Stop;
use crate::backend::{Kind, Origin};
use crate::image::Image;
use crate::location::Location;
use crate::packages::{Offer, Release, Store};
use crate::plan::{Cell, NodePlan};

#[derive(Default)]
pub(super) struct Supplies {
    /// By node, as is the next. Outside Docker, an image only tells which dependencies a node may lack.
    pub(super) images: Vec<Image>,
    pub(super) origins: Vec<Origin>,
    offers: Vec<(usize, Release, Offer)>,
}

impl Supplies {
    pub(super) async fn gather(store: &Store, cell: &Cell) -> Result<Self, Stop> {
        let mut images = Vec::new();
        // Agents first: theirs is the platform that may not be had, and then nothing more is built.
        for node in cell.nodes.iter().rev() {
            images.insert(0, store.workshop.node_image(&node.platform).await?);
        }
        let origins = join_all(cell.nodes.iter().zip(&images).map(|(node, image)| origin(store, node, image)));
        let wanted = cell.machines().flat_map(|(node, _)| cell.releases_of(node).map(move |release| (node, release)));
        let offers = join_all(wanted.map(async |(node, release)| {
            let listing = cell.nodes[node].listing(&cell.agent, &release.source);
            let manager = listing.manager;
            let names = cell.packages_of(node, manager.format());
            let extras = cell.extras_of(node, manager.format());
            Ok::<_, Stop>((
                node,
                release.clone(),
                store.offer(&listing, &release.version, &names, &extras, &images[node]).await?,
            ))
        }));
        let (origins, offers) = tokio::join!(origins, offers);
        let origins = origins.into_iter().collect::<Result<_, _>>()?;
        Ok(Self { origins, offers: offers.into_iter().collect::<Result<_, Stop>>()?, images })
    }

    pub(super) fn offer(&self, node: usize, release: &Release) -> &Offer {
        let found = self.offers.iter().find(|(other, offered, _)| *other == node && offered == release);
        &found.expect("every release of the cell was gathered").2
    }

    pub(super) fn notes(&self, cell: &Cell) -> Vec<String> {
        let images = cell.nodes.iter().zip(&self.images).zip(&self.origins).map(|((node, image), origin)| {
            let origin = match origin {
                Origin::Image(_) => image.origin.clone(),
                Origin::BuiltDisk(_) => format!("a disk built of {}", image.origin),
                Origin::CloudImage(file) => format!("the cloud image {}", file.display()),
                Origin::VagrantBox(name) => format!("the box {name}"),
                Origin::Host(_) | Origin::ThisMachine => format!("{}, not sealed", node.borrowed().unwrap_or_default()),
            };
            format!("{}: {origin}", node.platform.name)
        });
        let packages = self.offers.iter().flat_map(|(_, release, offer)| {
            std::iter::once(format!("from {}", release.source))
                .chain(offer.notes.iter().cloned())
                .map(|note| format!("{}: {note}", release.version))
        });
        images.chain(packages).collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }
}

async fn origin(store: &Store, node: &NodePlan, image: &Image) -> Result<Origin, Stop> {
    let (platform, planned) = (&node.platform, "planning skips a cell that lacks it");
    Ok(match (node.backend, platform.cloud_image()) {
        (Kind::Docker, _) => Origin::Image(image.id.clone()),
        (Kind::Qemu, None) => Origin::BuiltDisk(store.workshop.disk(&platform.name, image).await?),
        (Kind::Qemu, Some(Location::Disk(file))) if file.is_file() => Origin::CloudImage(file.clone()),
        (Kind::Qemu, Some(file)) => {
            return Err(Stop::Unavailable(format!("the cloud image {file} is not on this host")));
        }
        (Kind::Vagrant, _) => Origin::VagrantBox(platform.vagrant_box().expect(planned).into()),
        (Kind::Ssh, _) => Origin::Host(node.host.as_ref().expect(planned).for_ssh()),
        (Kind::Local, _) => Origin::ThisMachine,
    })
}
