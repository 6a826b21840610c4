//! Writes one entity's motion into every lane.

use viewcast_wire::Extrapolator;

use super::baseline::{MotionBaseline, RateState};
use super::lanes::LaneWriter;
use super::shard::DueFragment;
use super::word::Word;
use crate::ids::{Revision, Slot};

/// The stretch of revisions that the lanes are being written for.
#[derive(Debug, Clone, Copy)]
pub(super) struct Step {
    pub since: Revision,
    pub until: Revision,
    /// The world's count of ticks at each of those.
    pub ticks: [u64; 2],
    pub now_micros: u64,
    pub is_keyframe: bool,
}

impl Step {
    /// Whether the entity's turn in a rate's lane falls in this step.
    #[inline]
    fn has_turn(&self, shift: u8, phase: u8) -> bool {
        let [before, now] = self.ticks.map(|ticks| (ticks + u64::from(phase)) >> shift);
        shift == 0 || before != now
    }

    /// With `is_last`, no rate waits for its turn.
    #[inline]
    pub fn write(
        &self,
        slot: Slot,
        baseline: &mut MotionBaseline,
        is_last: bool,
        lanes: &mut LaneWriter<'_>,
    ) {
        if self.is_keyframe && baseline.has_samples() {
            baseline.start_keyframe();
        }
        let (layout, mut sample) = (lanes.layout, None);
        let has_records = baseline.woke.max(baseline.rested).max(baseline.jumped) > self.since;
        for (lane, &shift) in layout.shifts().iter().enumerate() {
            let is_due = has_records || is_last || self.has_turn(shift, baseline.phase);
            let (word, is_sampled) = self.write_reliable(slot, baseline, lane, is_due, lanes);
            lanes.set(lane, slot, word);
            if layout.for_datagrams {
                let lane = lane + layout.rate_count();
                let mut word = Word::FENCE.when(baseline.jumped > self.since);
                if has_records {
                    list_records(slot, lane, self.has_lossy_pose(baseline), lanes);
                }
                if (is_sampled || self.is_keyframe) && baseline.has_only_stepped(self.since) {
                    word |= *sample.get_or_insert_with(|| lanes.word_for(baseline.sample()));
                }
                lanes.set(lane, slot, word);
            }
        }
        baseline.is_followed = baseline.has_samples();
    }

    /// Whether a lossy lane has a pose. It has the last one before a rest, so that a client
    /// converges whatever is lost.
    #[inline]
    fn has_lossy_pose(&self, baseline: &MotionBaseline) -> bool {
        baseline.jumped > self.since || (!baseline.is_awake() && baseline.may_be_unsent(self.since))
    }

    /// Returns the lane's word, and whether the lane has caught up with a move.
    #[inline]
    fn write_reliable(
        &self,
        slot: Slot,
        baseline: &mut MotionBaseline,
        lane: usize,
        is_due: bool,
        lanes: &mut LaneWriter<'_>,
    ) -> (Word, bool) {
        let has_jumped = baseline.jumped > self.since;
        if !baseline.has_samples() {
            let is_owed = baseline.rates.get(lane).is_some_and(|it| baseline.moved > it.sampled);
            list_records(slot, lane, has_jumped || (is_owed && baseline.is_posed), lanes);
            return (Word::default(), false);
        }

        let (pose, RateState { extrapolator, sampled }) =
            (&baseline.pose, &mut baseline.rates[lane]);
        let is_sampled = baseline.moved > *sampled && (is_due || !extrapolator.is_near(pose));
        let mut word = None;
        if !is_sampled {
            extrapolator.skip();
            word = Some(Word::SKIP);
        } else {
            *sampled = self.until;
            if !has_jumped && let Some(code) = extrapolator.encode(pose) {
                word = Some(lanes.word_for(code));
            }
        }
        let restarts = word.is_none();
        if restarts {
            *extrapolator = Extrapolator::new(*pose);
            extrapolator.skip();
        }
        if restarts || baseline.woke > self.since {
            let (lane, follows_wake) = (lane as u8, !baseline.is_followed && !restarts);
            let due = DueFragment::Motion { lane, follows_wake, has_pose: restarts, restarts };
            lanes.outcome.fragments.push((slot, due));
        }
        (word.unwrap_or(Word::SKIP), is_sampled)
    }
}

/// Lists records after which the client does not follow the entity.
fn list_records(slot: Slot, lane: usize, has_pose: bool, lanes: &mut LaneWriter<'_>) {
    let due =
        DueFragment::Motion { lane: lane as u8, follows_wake: false, has_pose, restarts: false };
    lanes.outcome.fragments.push((slot, due));
}
