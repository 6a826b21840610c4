//! Finds the entities whose range may reach a point.
//!
//! Each space has a sparse grid per tier of range, so that one long range does not widen the search
//! for everything else. Empty ground costs nothing. Cells are columns, since most worlds are flat.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use slab::Slab;
use viewcast_wire::UpAxis;

use super::compaction::Compaction;
use super::entity::Spatial;
use crate::collections::Trim;
use crate::ids::Slot;
use crate::prefetch::prefetch;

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
    /// The index of each cell that has members.
    cells: HashMap<Cell, u32>,
}

/// An entity in a cell, with a coarse copy of its [`Spatial`], so that a search reads nothing else.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Member {
    pub position: [f32; 3],
    pub range: f32,
    /// One more than the class's index if distance alone gives the score, and otherwise zero.
    pub group: u32,
    pub slot: Slot,
}

struct Occupied {
    space: u64,
    exponent: i16,
    cell: Cell,
    members: Vec<Member>,
}

/// Where in the grid an entity is.
#[derive(Clone, Copy)]
struct GridEntry {
    cell: u32,
    member: u32,
}

pub(crate) struct Grid {
    up_axis: UpAxis,
    spaces: HashMap<u64, Vec<Tier>>,
    cells: Slab<Occupied>,
    /// Indexed by slot.
    entries: Vec<Option<GridEntry>>,
}

impl Member {
    fn new(slot: Slot, spatial: &Spatial) -> Self {
        let group = u32::from(spatial.ranks_by_distance) * (u32::from(spatial.class_index) + 1);
        let (position, range) = (spatial.position.map(|at| at as f32), spatial.range as f32);
        Self { position, range, group, slot }
    }
}

/// Rounds down, to within a cell at exact negative multiples, and never falls as `point` rises.
#[inline]
fn cell_of(point: [f64; 2], exponent: i16) -> Cell {
    let per_unit = f64::from_bits(((1023 - exponent) as u64) << 52);
    point.map(|at| ((at * per_unit) as i64).saturating_sub(i64::from(at < 0.0)))
}

/// Finds or makes a tier, and has it reach as far as `range`.
fn tier(spaces: &mut HashMap<u64, Vec<Tier>>, space: u64, exponent: i16, range: f64) -> &mut Tier {
    let tiers = spaces.entry(space).or_default();
    let index = tiers.iter().position(|tier| tier.exponent == exponent).unwrap_or_else(|| {
        tiers.push(Tier { exponent, longest_range: range, cells: HashMap::default() });
        tiers.len() - 1
    });
    let tier = &mut tiers[index];
    tier.longest_range = tier.longest_range.max(range);
    tier
}

impl Tier {
    /// Visits the cells in the square around `centre`, and returns how many it took a look at.
    #[inline]
    fn visit(&self, centre: [f64; 2], reach: f64, mut visit: impl FnMut(u32)) -> usize {
        // The margin covers rounding in the distance that the caller then works out.
        let reach = reach * (1.0 + 1e-9);
        let low = cell_of(centre.map(|at| at - reach), self.exponent);
        let high = cell_of(centre.map(|at| at + reach), self.exponent);
        let [columns, rows] = [0, 1].map(|axis| low[axis]..=high[axis]);
        let side = |axis: usize| high[axis].abs_diff(low[axis]).saturating_add(1);
        let area = side(0).saturating_mul(side(1));
        if area > self.cells.len() as u64 {
            let inside = |[x, y]: &Cell| columns.contains(x) && rows.contains(y);
            self.cells.iter().filter(|(cell, _)| inside(cell)).for_each(|(_, &index)| visit(index));
        } else {
            let cells = columns.flat_map(|x| rows.clone().map(move |y| [x, y]));
            cells.filter_map(|cell| self.cells.get(&cell)).for_each(|&index| visit(index));
        }
        area.min(self.cells.len() as u64) as usize
    }
}

impl Grid {
    pub fn new(up_axis: UpAxis) -> Self {
        Self { up_axis, spaces: HashMap::default(), cells: Slab::new(), entries: Vec::new() }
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
        if let Some(entry) = self.entry(slot) {
            let occupied = &mut self.cells[entry.cell as usize];
            if (occupied.space, occupied.exponent, occupied.cell) == (spatial.space, exponent, cell)
            {
                occupied.members[entry.member as usize] = Member::new(slot, spatial);
                tier(&mut self.spaces, spatial.space, exponent, range);
                return;
            }
        }
        self.remove(slot);
        self.entries.resize(self.entries.len().max(slot.0 as usize + 1), None);
        self.entries[slot.0 as usize] = Some(self.add(slot, spatial, range));
    }

    /// Adds a new entity that stays until the grid is cleared. Unlike [`insert`](Self::insert),
    /// this takes no memory for the slots below it.
    pub fn add_fixed(&mut self, slot: Slot, spatial: &Spatial, range: f64) {
        self.add(slot, spatial, range);
    }

    fn add(&mut self, slot: Slot, spatial: &Spatial, range: f64) -> GridEntry {
        let ((exponent, cell), space) = (self.place(spatial, range), spatial.space);
        let tier = tier(&mut self.spaces, space, exponent, range);
        let index = *tier.cells.entry(cell).or_insert_with(|| {
            // In a sparse world most cells never get a second member.
            let members = Vec::with_capacity(1);
            self.cells.insert(Occupied { space, exponent, cell, members }) as u32
        });
        let members = &mut self.cells[index as usize].members;
        members.push(Member::new(slot, spatial));
        GridEntry { cell: index, member: members.len() as u32 - 1 }
    }

    fn place(&self, spatial: &Spatial, range: f64) -> (i16, Cell) {
        let exponent = ((range.to_bits() >> 52) as i16 - 1023).clamp(-30, 60);
        (exponent, cell_of(ground(spatial.position, self.up_axis), exponent))
    }

    /// Starts to load what [`relocate`](Self::relocate) writes.
    #[inline(always)]
    pub fn prefetch(&self, slot: Slot) {
        if let Some(entry) = self.entry(slot) {
            prefetch(&self.cells[entry.cell as usize].members[entry.member as usize].position[0]);
        }
    }

    /// Follows a change of position, if the entity is in the grid.
    #[inline(always)]
    pub fn relocate(&mut self, slot: Slot, spatial: &Spatial) {
        let Some(entry) = self.entry(slot) else { return };
        let occupied = &mut self.cells[entry.cell as usize];
        occupied.members[entry.member as usize].position = spatial.position.map(|at| at as f32);
        let Occupied { space, exponent, cell, .. } = *occupied;
        if cell_of(ground(spatial.position, self.up_axis), exponent) != cell {
            self.change_cell(slot, spatial, space, exponent);
        }
    }

    #[cold]
    fn change_cell(&mut self, slot: Slot, spatial: &Spatial, space: u64, exponent: i16) {
        let mut tiers = self.spaces.get(&space).into_iter().flatten();
        if let Some(tier) = tiers.find(|tier| tier.exponent == exponent) {
            self.insert(slot, spatial, tier.longest_range);
        }
    }

    pub fn remove(&mut self, slot: Slot) {
        let Some(entry) = self.entries.get_mut(slot.0 as usize).and_then(Option::take) else {
            return;
        };
        let members = &mut self.cells[entry.cell as usize].members;
        members.swap_remove(entry.member as usize);
        if let Some(moved) = members.get(entry.member as usize) {
            self.entries[moved.slot.0 as usize] = Some(entry);
        }
        if !members.is_empty() {
            // A crowd that wanders would otherwise leave room for all of it in each cell.
            if members.capacity() > 4 * members.len() + 16 {
                members.shrink_to(2 * members.len());
            }
            return;
        }
        let Occupied { space, exponent, cell, .. } = self.cells.remove(entry.cell as usize);
        let Entry::Occupied(mut space) = self.spaces.entry(space) else { return };
        space.get_mut().retain_mut(|tier| {
            if tier.exponent == exponent {
                tier.cells.remove(&cell);
            }
            !tier.cells.is_empty()
        });
        if space.get().is_empty() {
            space.remove();
        }
    }

    pub(super) fn compact(&mut self, compaction: &Compaction) {
        compaction.shrink(&mut self.entries);
        self.spaces.shrink_to_fit();
        let mut old_cells = std::mem::take(&mut self.cells);
        for tier in self.spaces.values_mut().flatten() {
            tier.cells.shrink_to_fit();
            for index in tier.cells.values_mut() {
                let mut occupied = old_cells.remove(*index as usize);
                *index = self.cells.vacant_key() as u32;
                occupied.members.shrink_to_fit();
                for (at, member) in (0..).zip(&mut occupied.members) {
                    member.slot = compaction.new_slot(member.slot);
                    self.entries[member.slot.0 as usize] =
                        Some(GridEntry { cell: *index, member: at });
                }
                self.cells.insert(occupied);
            }
        }
    }

    pub fn clear(&mut self) {
        self.spaces.trim();
        self.spaces.clear();
        self.cells.trim();
        self.cells.clear();
        self.entries.clear();
    }

    /// Visits, a cell at a time and in no set order, every entity whose range times `scale`
    /// reaches `position`, along with some whose range does not.
    #[inline]
    pub fn near<'a>(
        &'a self,
        space: u64,
        position: [f64; 3],
        scale: f64,
        mut visit: impl FnMut(&'a [Member]),
    ) {
        let centre = ground(position, self.up_axis);
        for tier in self.spaces.get(&space).into_iter().flatten() {
            tier.visit(centre, tier.longest_range * scale, |index| visit(self.members(index)));
        }
    }

    /// Visits every cell that comes within `distance` of `position`, and some that do not.
    /// Returns how many cells that took a look at.
    pub fn within<'a>(
        &'a self,
        space: u64,
        position: [f64; 3],
        distance: f64,
        mut visit: impl FnMut(&'a [Member]),
    ) -> usize {
        let centre = ground(position, self.up_axis);
        let tiers = self.spaces.get(&space).into_iter().flatten();
        tiers.map(|tier| tier.visit(centre, distance, |index| visit(self.members(index)))).sum()
    }

    #[inline]
    fn members(&self, cell: u32) -> &[Member] {
        &self.cells[cell as usize].members
    }

    #[inline]
    fn entry(&self, slot: Slot) -> Option<GridEntry> {
        *self.entries.get(slot.0 as usize)?
    }
}
