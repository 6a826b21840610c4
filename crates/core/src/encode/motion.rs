//! Writes one entity's motion into every lane.

use viewcast_wire::Extrapolator;

use super::baseline::{MotionBaseline, MotionRecords, RateState};
use super::lanes::Lanes;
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

    /// `blocks` has the flags that go in each of the entity's words. With `is_last`, no rate waits
    /// for its turn.
    #[inline]
    pub fn write(
        &self,
        slot: Slot,
        baseline: &mut MotionBaseline,
        blocks: Word,
        is_last: bool,
        lanes: &mut Lanes,
    ) {
        let layout = lanes.layout;
        let has_records = baseline.woke.max(baseline.rested).max(baseline.jumped) > self.since;
        let (has_lossy_pose, mut sample) = (self.has_lossy_pose(baseline), None);
        for (lane, &shift) in layout.shifts().iter().enumerate() {
            let is_due = has_records || is_last || self.has_turn(shift, baseline.phase);
            let (word, is_sampled) = self.write_reliable(slot, baseline, lane, is_due, lanes);
            lanes.set(lane, slot, word | blocks);
            if layout.for_datagrams {
                let (lane, mut word) = (lane + layout.rate_count(), blocks);
                if has_records {
                    word |= self.write_records(
                        slot,
                        self.records(baseline, has_lossy_pose),
                        lane,
                        lanes,
                    );
                    word |= Word::FENCE.when(baseline.jumped > self.since);
                }
                if (is_sampled || self.is_keyframe) && baseline.has_only_stepped(self.since) {
                    word |= *sample.get_or_insert_with(|| lanes.word_for(&baseline.sample()));
                }
                lanes.set(lane, slot, word);
            }
        }
        baseline.is_followed = baseline.has_samples();
        if self.is_keyframe && baseline.is_followed {
            baseline.end_keyframe();
        }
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
        lanes: &mut Lanes,
    ) -> (Word, bool) {
        let has_jumped = baseline.jumped > self.since;
        if !baseline.has_samples() {
            let is_owed = baseline.rates.get(lane).is_some_and(|it| baseline.moved > it.sampled);
            let records = self.records(baseline, has_jumped || (is_owed && baseline.is_posed));
            return (self.write_records(slot, records, lane, lanes), false);
        }

        let (pose, RateState { extrapolator, sampled }) =
            (baseline.pose, &mut baseline.rates[lane]);
        let is_sampled = baseline.moved > *sampled && (is_due || !extrapolator.is_near(&pose));
        let mut word = None;
        if !is_sampled {
            extrapolator.skip();
            word = Some(Word::SKIP);
        } else if !has_jumped {
            word = extrapolator.encode(&pose).map(|code| lanes.word_for(&code));
        }
        if is_sampled {
            *sampled = self.until;
        }
        let restarted = word.is_none().then(|| {
            *extrapolator = Extrapolator::new(pose);
            extrapolator.skip();
            Extrapolator::new(pose)
        });
        let mut word = word.unwrap_or(Word::SKIP);
        if restarted.is_some() || baseline.woke > self.since {
            let records = MotionRecords {
                follows_wake: !baseline.was_followed && restarted.is_none(),
                extrapolator: restarted.as_ref(),
                ..self.records(baseline, restarted.is_some())
            };
            word |= self.write_records(slot, records, lane, lanes);
        }
        (word, is_sampled)
    }

    #[inline]
    fn records<'a>(&self, baseline: &'a MotionBaseline, has_pose: bool) -> MotionRecords<'a> {
        let Self { since, now_micros, .. } = *self;
        MotionRecords {
            baseline,
            since,
            now_micros,
            follows_wake: false,
            has_pose,
            extrapolator: None,
        }
    }

    fn write_records(
        &self,
        slot: Slot,
        records: MotionRecords<'_>,
        lane: usize,
        lanes: &mut Lanes,
    ) -> Word {
        let arena = lanes.arena_of_lane(lane);
        Word::RECORDS
            .when(arena.write(slot, |handle, cursor, out| records.write(handle, cursor, out)))
    }
}
