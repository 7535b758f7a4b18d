//! The images and packages of a cell, all fetched before its first node starts.

use futures_util::future::join_all;

use super::Stop;
use crate::image::Image;
use crate::packages::{Offer, Release, Store};
use crate::plan::Cell;

#[derive(Default)]
pub(super) struct Supplies {
    /// By node.
    pub(super) images: Vec<Image>,
    offers: Vec<(usize, Release, Offer)>,
}

impl Supplies {
    pub(super) async fn gather(store: &Store, cell: &Cell) -> Result<Self, Stop> {
        let mut images = Vec::new();
        // Agents first: theirs is the platform that may not be had, and then nothing more is built.
        for node in cell.nodes.iter().rev() {
            images.insert(0, store.workshop.node_image(&node.platform).await?);
        }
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
        let offers = offers.await.into_iter().collect::<Result<_, Stop>>()?;
        Ok(Self { images, offers })
    }

    pub(super) fn offer(&self, node: usize, release: &Release) -> &Offer {
        let found = self.offers.iter().find(|(other, offered, _)| *other == node && offered == release);
        &found.expect("every release of the cell was gathered").2
    }

    pub(super) fn notes(&self, cell: &Cell) -> Vec<String> {
        let images = cell
            .nodes
            .iter()
            .zip(&self.images)
            .map(|(node, image)| format!("{}: {}", node.platform.name, image.origin));
        let packages = self.offers.iter().flat_map(|(_, release, offer)| {
            std::iter::once(format!("from {}", release.source))
                .chain(offer.notes.iter().cloned())
                .map(|note| format!("{}: {note}", release.version))
        });
        images.chain(packages).collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }
}
