//! `harness export`

use std::path::PathBuf;

use super::exit::{Exit, Failure};
use super::selection::{Overrides, Selection};
use crate::backend::{Group, Origin, vagrant};
use crate::plan::{NodePlan, Releases};
use crate::yaml::InputError;

#[derive(clap::Subcommand, Debug)]
pub(super) enum Arguments {
    /// One cell's nodes for plain `vagrant up`, without the agent
    Vagrantfile {
        /// A path, a name under ./scenarios, or a built-in name
        scenario: String,
        /// Parts of cell ids, or globs on them. The first cell that they pick is written
        #[arg(value_name = "FILTER")]
        filters: Vec<String>,
        #[command(flatten)]
        overrides: Overrides,
        /// A new file, in place of standard output
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

pub(super) fn run(
    Arguments::Vagrantfile { scenario, filters, overrides, output }: &Arguments,
) -> Result<Exit, Failure> {
    let selection = Selection::load(scenario, overrides)?;
    let cells = selection.plan(filters, &Releases::default())?.cells;
    let (_, cell) = cells.first().ok_or_else(|| Failure::new(Exit::NOTHING_RAN, selection.nothing_matches()))?;
    if cells.len() > 1 {
        super::tell("note", &format!("of {} cells, {} is written; a filter picks another", cells.len(), cell.id));
    }
    let spec = |(_, node): (usize, &NodePlan)| {
        let missing = || node.place.error(format!("the platform {} names no `box`", node.platform.name));
        Ok(node.spec(Origin::VagrantBox(node.platform.vagrant_box().ok_or_else(missing)?.into())))
    };
    let nodes = cell.machines().map(spec).collect::<Result<_, InputError>>()?;
    // Open, since without the harness nothing serves them packages.
    let text = vagrant::render(&Group { id: crate::cache::key([&cell.id])[..8].into(), is_open: true, nodes });
    let Some(path) = output else { return super::print(&text).map(|()| Exit::SUCCESS) };
    let written =
        std::fs::File::create_new(path).and_then(|mut file| std::io::Write::write_all(&mut file, text.as_bytes()));
    written.map_err(|cause| InputError::new(format!("cannot write {}: {cause}", path.display())))?;
    Ok(Exit::SUCCESS)
}
