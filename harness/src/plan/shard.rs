//! Deals a plan's cells out to shards. It depends on nothing but their ids and axes, so every runner gets the
//! same deal.

use std::collections::BTreeMap;

use super::{Cell, Plan};
use crate::results::Shard;

/// Each cell's shard, counted from 0. Cells that start from the same platform and version stay together,
/// unless they are more than a fair share.
pub(crate) fn deal<K: Ord>(cells: &[(K, &str)], shards: usize) -> Vec<usize> {
    let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    cells
        .iter()
        .enumerate()
        .for_each(|(index, (starting_point, _))| groups.entry(starting_point).or_default().push(index));
    groups.values_mut().for_each(|group| group.sort_by_key(|index| cells[*index].1));
    let mut piles: Vec<_> = groups.values().flat_map(|group| group.chunks(cells.len().div_ceil(shards))).collect();
    piles.sort_by_key(|pile| std::cmp::Reverse(pile.len()));
    let (mut dealt, mut loads) = (vec![0; cells.len()], vec![0; shards]);
    for pile in piles {
        let lightest = (0..shards).min_by_key(|shard| loads[*shard]).expect("there is a shard");
        loads[lightest] += pile.len();
        pile.iter().for_each(|index| dealt[*index] = lightest);
    }
    dealt
}

pub(crate) fn starting_point(cell: &Cell) -> Vec<&str> {
    ["platform", "backend", "packages", "from"]
        .iter()
        .map(|axis| cell.axes.get(*axis).map_or("", String::as_str))
        .collect()
}

impl Plan {
    pub(crate) fn keep_shard(&mut self, shard: Shard) {
        let dealt = deal(
            &self.cells.iter().map(|(_, cell)| (starting_point(cell), cell.id.as_str())).collect::<Vec<_>>(),
            shard.of,
        );
        let mut dealt = dealt.into_iter();
        self.cells.retain(|_| dealt.next() == Some(shard.index - 1));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::version::tests::seeded())]
        #[test]
        fn the_deal_is_fair_keeps_beginnings_together_and_ignores_the_order_of_cells(
            cells in prop::collection::btree_map("[a-z]{3}", "[a-f]", 1..60), shards in 1..9usize,
        ) {
            let mut cells: Vec<_> = cells.iter().map(|(id, starting_point)| (vec![starting_point.as_str()], id.as_str())).collect();
            let (dealt, share) = (super::deal(&cells, shards), cells.len().div_ceil(shards));
            prop_assert!(dealt.iter().all(|shard| *shard < shards && dealt.iter().filter(|other| *other == shard).count() < 2 * share));
            for (starting_point, _) in &cells {
                let homes: Vec<_> = cells.iter().zip(&dealt).filter(|((other, _), _)| other == starting_point).map(|(_, shard)| shard).collect();
                prop_assert!(BTreeSet::from_iter(&homes).len() <= homes.len().div_ceil(share));
            }
            cells.reverse();
            prop_assert!(super::deal(&cells, shards).iter().eq(dealt.iter().rev()));
        }
    }
}
