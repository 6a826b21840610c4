//! Throws out most of what the grid finds, at a fraction of the cost of evaluating it.
//! The test errs only towards keeping, so it never changes a verdict.

use super::candidate::{Candidate, CandidateFlags};
use super::rules::Relevance;
use crate::ids::Slot;
use crate::world::Member;

/// This is far more than f32 rounding, relative to the numbers involved.
const SLACK: f32 = 1e-5;

#[derive(Default)]
pub(super) struct BroadPhase {
    viewpoint: [f32; 3],
    /// What rounding the coordinates may add to a distance.
    margin: f32,
    range_scale: f32,
    /// For each [`Member::group`], the factor on a range that gives the distance beyond which
    /// a newcomer can neither enter nor displace anything.
    scales: Vec<f32>,
    /// For each class, how many known candidates compete, and the worst score among those ranked.
    tallies: Vec<(u32, f32)>,
}

impl BroadPhase {
    /// If the `known` candidates fill a class's budget, none that scores under them all can enter.
    pub fn prepare(&mut self, relevance: &Relevance<'_>, viewpoint: [f64; 3], known: &[Candidate]) {
        let classes = &relevance.world.declaration.classes;
        self.viewpoint = viewpoint.map(|at| at as f32);
        self.margin = self.viewpoint.iter().map(|at| at.abs()).sum::<f32>() * SLACK / 10.0;
        self.range_scale = relevance.range_scale as f32;
        self.scales.clear();
        self.scales.resize(classes.len() + 1, self.range_scale * (1.0 + SLACK));

        let weight = relevance.policy.proximity_weight as f32;
        let may_be_full = |budget: u32| (1..=known.len()).contains(&(budget as usize));
        if weight <= 0.0 || !classes.iter().any(|class| may_be_full(class.budget)) {
            return;
        }
        self.tallies.clear();
        self.tallies.resize(classes.len(), (0, f32::MAX));
        for candidate in known.iter().filter(|candidate| candidate.is(CandidateFlags::RANKED)) {
            let (count, worst) = &mut self.tallies[usize::from(candidate.class_index)];
            *count += u32::from(candidate.competes());
            if candidate.score < *worst {
                *worst = candidate.score;
            }
        }
        for ((scale, &(count, worst)), class) in
            self.scales[1..].iter_mut().zip(&self.tallies).zip(classes)
        {
            if (1..=count).contains(&class.budget) {
                *scale *= (1.0 - worst / weight + SLACK).clamp(0.0, 1.0);
            }
        }
    }

    /// Adds to `passing` the members that are new and need evaluating. Returns how many other new
    /// ones fail only for lack of budget.
    #[inline(never)]
    pub fn sift(
        &self,
        members: &[Member],
        is_new: impl Fn(Slot) -> bool,
        passing: &mut Vec<Slot>,
    ) -> u64 {
        let (&Self { viewpoint, margin, range_scale, .. }, scales) = (self, self.scales.as_slice());
        let (start, mut count, mut in_range) = (passing.len(), 0, 0);
        passing.resize(start + members.len(), Slot(0));
        // Whether one passes is close to a coin toss, so each is written and only some are counted.
        let room = &mut passing[start..];
        for member in members {
            let [x, y, z] = [0, 1, 2].map(|axis| member.position[axis] - viewpoint[axis]);
            let squared = x * x + y * y + z * z;
            let reach = member.range * scales[member.group as usize] + margin;
            let (range, is_new) = (member.range * range_scale, is_new(member.slot));
            let passes = squared <= reach * reach;
            room[count] = member.slot;
            count += usize::from(is_new & passes);
            in_range += usize::from(is_new & (passes | (squared <= range * range)));
        }
        passing.truncate(start + count);
        (in_range - count) as u64
    }
}
