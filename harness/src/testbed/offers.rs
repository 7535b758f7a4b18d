//! The packages that one machine is offered in the course of its cell.

use futures_util::future::{OptionFuture, join_all};

use crate::image::{BuildError, Image};
use crate::packages::{Listing, NewSystem, Offer, Order, Release, Store};
use crate::plan::{Action, Cell};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Content {
    Agent,
    /// The package of this name, which is not the agent's.
    Software(String),
    /// The agent, with a new release of the operating system.
    System,
}

pub(super) struct Offers {
    pub(super) releases: Vec<(Release, Content, Offer)>,
    /// What it installs before the agent, if it has such a step.
    pub(super) equipment: Option<Offer>,
}

pub(super) async fn offers_for(
    store: &Store,
    cell: &Cell,
    node: usize,
    image: Option<&Image>,
) -> Result<Offers, BuildError> {
    let (plan, steps) = (&cell.nodes[node], || cell.steps.iter().filter(|step| step.nodes.contains(&node)));
    let (names, extras) = (cell.packages_of(node, plan.platform.format), cell.extras_of(node, plan.platform.format));
    let of_agent = async |release: &Release, listing: Listing, new_system: Option<NewSystem<'_>>| {
        let (optional, with_siblings) = (&plan.packages, plan.is_read_from_package());
        let (listing, release) = (&listing, &release.version);
        store
            .offer(Order {
                listing,
                release,
                names: &names,
                optional,
                extras: &extras,
                image,
                with_siblings,
                new_system,
            })
            .await
    };
    let of_step = async |action: &Action| match action {
        Action::Software(software) => {
            let (release, names) = (&software.release, std::slice::from_ref(&software.package));
            let order = Order {
                listing: &Listing::new(&release.source, &plan.platform, names, false),
                release: &release.version,
                names,
                optional: &[],
                extras: &extras,
                image,
                with_siblings: false,
                new_system: None,
            };
            Some(store.offer(order).await.map(|it| (release.clone(), Content::Software(software.package.clone()), it)))
        }
        _ => {
            let release = action.release().filter(|_| action.new_system().is_none())?;
            Some(
                of_agent(release, plan.listing(&release.source), None)
                    .await
                    .map(|it| (release.clone(), Content::Agent, it)),
            )
        }
    };
    let releases = join_all(steps().map(|step| of_step(&step.action))).await.into_iter().flatten();
    let mut releases = releases.collect::<Result<Vec<_>, _>>()?;

    let mut wanted = cell.equipment_of(node);
    wanted.retain(|name| !releases.iter().any(|(_, _, offer)| offer.pins.iter().any(|(own, _)| own == name)));
    let equipment = image.filter(|_| steps().any(|step| matches!(step.action, Action::Equip)));
    let equipment = OptionFuture::from(equipment.map(|image| store.equipment(&wanted, image, plan.platform.manager())));
    let equipment = equipment.await.transpose()?;

    // It is the machine's last change, and what it needs depends on all before it.
    if let Some((system, release)) = steps().find_map(|step| step.action.new_system().zip(step.action.release())) {
        let installed: Vec<_> = releases.iter().rev().map(|(_, _, offer)| offer).chain(&equipment).collect();
        let suites = [&plan.platform, system].map(|it| it.suite().expect("planning requires both suites"));
        let new_system = Some(NewSystem { suites, installed: &installed });
        let offer = of_agent(release, plan.listing_on(system, &release.source), new_system).await?;
        releases.push((release.clone(), Content::System, offer));
    }
    Ok(Offers { releases, equipment })
}
