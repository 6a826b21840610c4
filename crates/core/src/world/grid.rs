//! Finds the entities whose range may reach a point.
//!
//! Each space has a sparse grid per tier of range, so that one long range does not widen the search
//! for everything else. Empty ground costs nothing. Cells are columns, since most worlds are flat.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use viewcast_wire::UpAxis;

use super::compaction::Compaction;
use super::entity::Spatial;
use crate::collections::Trim;
use crate::ids::Slot;

pub(super) type Cell = [i64; 2];

/// The two coordinates that are not up.
#[inline]
pub(super) fn ground([x, y, z]: [f64; 3], up_axis: UpAxis) -> [f64; 2] {
    match up_axis {
        UpAxis::Y => [x, z],
        UpAxis::Z => [x, y],
    }
}

/// The entities with ranges from `2^exponent` to twice that, in cells `2^exponent` wide.
struct Tier {
    exponent: i16,
    longest_range: f64,
    cells: HashMap<Cell, Vec<Slot>>,
}

/// Where in the grid an entity is.
#[derive(Clone, Copy)]
struct GridEntry {
    space: u64,
    cell: Cell,
    index: u32,
    exponent: i16,
}

pub(crate) struct Grid {
    up_axis: UpAxis,
    spaces: HashMap<u64, Vec<Tier>>,
    /// Indexed by slot.
    entries: Vec<Option<GridEntry>>,
}

/// Rounds down, to within a cell at exact negative multiples, and never falls as `point` rises.
#[inline]
fn cell_of(point: [f64; 2], exponent: i16) -> Cell {
    let per_unit = f64::from_bits(((1023 - exponent) as u64) << 52);
    point.map(|at| ((at * per_unit) as i64).saturating_sub(i64::from(at < 0.0)))
}

impl Tier {
    /// Visits the cells in the square around `centre`, and returns how many it took a look at.
    #[inline]
    fn visit<'a>(
        &'a self,
        centre: [f64; 2],
        reach: f64,
        visit: &mut impl FnMut(&'a [Slot]),
    ) -> usize {
        // The margin covers rounding in the distance that the caller then works out.
        let reach = reach * (1.0 + 1e-9);
        let low = cell_of(centre.map(|at| at - reach), self.exponent);
        let high = cell_of(centre.map(|at| at + reach), self.exponent);
        let [columns, rows] = [0, 1].map(|axis| low[axis]..=high[axis]);
        let side = |axis: usize| high[axis].abs_diff(low[axis]).saturating_add(1);
        let area = side(0).saturating_mul(side(1));
        if area > self.cells.len() as u64 {
            let inside = |[x, y]: &Cell| columns.contains(x) && rows.contains(y);
            self.cells.iter().filter(|(cell, _)| inside(cell)).for_each(|(_, slots)| visit(slots));
        } else {
            let cells = columns.flat_map(|x| rows.clone().map(move |y| [x, y]));
            cells.filter_map(|cell| self.cells.get(&cell)).for_each(|slots| visit(slots));
        }
        area.min(self.cells.len() as u64) as usize
    }
}

impl Grid {
    pub fn new(up_axis: UpAxis) -> Self {
        Self { up_axis, spaces: HashMap::default(), entries: Vec::new() }
    }

    pub fn space_count(&self) -> usize {
        self.spaces.len()
    }

    pub fn has_space(&self, space: u64) -> bool {
        self.spaces.contains_key(&space)
    }

    /// Adds or moves the entity, so that it is found from up to `range` away.
    pub fn insert(&mut self, slot: Slot, spatial: &Spatial, range: f64) {
        let (exponent, cell) = self.place(spatial, range);
        let wanted = (spatial.space, exponent, cell);
        if self.entry(slot).is_some_and(|at| (at.space, at.exponent, at.cell) == wanted) {
            self.tier(spatial.space, exponent, range);
            return;
        }
        self.remove(slot);
        let index = self.add_fixed(slot, spatial, range);
        self.entries.resize(self.entries.len().max(slot.0 as usize + 1), None);
        self.entries[slot.0 as usize] =
            Some(GridEntry { space: spatial.space, cell, index, exponent });
    }

    /// Adds a new entity that stays until the grid is cleared, and returns its index in its cell.
    /// Unlike [`insert`](Self::insert), this takes no memory for the slots below it.
    pub fn add_fixed(&mut self, slot: Slot, spatial: &Spatial, range: f64) -> u32 {
        let (exponent, cell) = self.place(spatial, range);
        let slots = self.tier(spatial.space, exponent, range).cells.entry(cell).or_default();
        slots.push(slot);
        slots.len() as u32 - 1
    }

    fn place(&self, spatial: &Spatial, range: f64) -> (i16, Cell) {
        let exponent = ((range.to_bits() >> 52) as i16 - 1023).clamp(-30, 60);
        (exponent, cell_of(ground(spatial.position, self.up_axis), exponent))
    }

    /// Finds or makes a tier, and has it reach as far as `range`.
    fn tier(&mut self, space: u64, exponent: i16, range: f64) -> &mut Tier {
        let tiers = self.spaces.entry(space).or_default();
        let tier = tiers.iter().position(|tier| tier.exponent == exponent).unwrap_or_else(|| {
            tiers.push(Tier { exponent, longest_range: range, cells: HashMap::default() });
            tiers.len() - 1
        });
        let tier = &mut tiers[tier];
        tier.longest_range = tier.longest_range.max(range);
        tier
    }

    /// Follows a change of position, if the entity is in the grid.
    #[inline(always)]
    pub fn relocate(&mut self, slot: Slot, spatial: &Spatial) {
        let Some(entry) = self.entry(slot) else { return };
        if cell_of(ground(spatial.position, self.up_axis), entry.exponent) != entry.cell {
            self.change_cell(slot, spatial, entry);
        }
    }

    #[cold]
    fn change_cell(&mut self, slot: Slot, spatial: &Spatial, entry: GridEntry) {
        let mut tiers = self.spaces.get(&entry.space).into_iter().flatten();
        if let Some(tier) = tiers.find(|tier| tier.exponent == entry.exponent) {
            self.insert(slot, spatial, tier.longest_range);
        }
    }

    pub fn remove(&mut self, slot: Slot) {
        let Some(entry) = self.entries.get_mut(slot.0 as usize).and_then(Option::take) else {
            return;
        };
        let Entry::Occupied(mut space) = self.spaces.entry(entry.space) else { return };
        let tiers = space.get_mut();
        let Some(tier) = tiers.iter_mut().find(|t| t.exponent == entry.exponent) else { return };
        let Entry::Occupied(mut cell) = tier.cells.entry(entry.cell) else { return };
        cell.get_mut().swap_remove(entry.index as usize);
        if let Some(moved) = cell.get().get(entry.index as usize) {
            self.entries[moved.0 as usize] = Some(entry);
        }
        if cell.get().is_empty() {
            cell.remove();
            tiers.retain(|tier| !tier.cells.is_empty());
            if tiers.is_empty() {
                space.remove();
            }
        }
    }

    pub(super) fn compact(&mut self, compaction: &Compaction) {
        compaction.shrink(&mut self.entries);
        self.spaces.shrink_to_fit();
        for tier in self.spaces.values_mut().flatten() {
            tier.cells.shrink_to_fit();
            for slots in tier.cells.values_mut() {
                slots.shrink_to_fit();
                slots.iter_mut().for_each(|slot| *slot = compaction.new_slot(*slot));
            }
        }
    }

    pub fn clear(&mut self) {
        self.spaces.trim();
        self.spaces.clear();
        self.entries.clear();
    }

    /// Visits, a cell at a time and in no set order, every entity whose range times `scale`
    /// reaches `position`, along with some whose range does not.
    #[inline]
    pub fn near(&self, space: u64, position: [f64; 3], scale: f64, mut visit: impl FnMut(&[Slot])) {
        let centre = ground(position, self.up_axis);
        for tier in self.spaces.get(&space).into_iter().flatten() {
            tier.visit(centre, tier.longest_range * scale, &mut visit);
        }
    }

    /// Visits every cell that comes within `distance` of `position`, and some that do not.
    /// Returns how many cells that took a look at.
    pub fn within<'a>(
        &'a self,
        space: u64,
        position: [f64; 3],
        distance: f64,
        mut visit: impl FnMut(&'a [Slot]),
    ) -> usize {
        let centre = ground(position, self.up_axis);
        let tiers = self.spaces.get(&space).into_iter().flatten();
        tiers.map(|tier| tier.visit(centre, distance, &mut visit)).sum()
    }

    #[inline]
    fn entry(&self, slot: Slot) -> Option<GridEntry> {
        *self.entries.get(slot.0 as usize)?
    }
}
