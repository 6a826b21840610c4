//! What each viewer may still do. An allowance outlasts a connection, so reconnecting earns nothing.
//!
//! A viewer's byte budget is the core's, which is only told from here when the viewer has changed nodes.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use viewcast_core::ViewerId;
use viewcast_proto::cluster::Handover;
use viewcast_wire::{CloseReason, InputLimits, Retry};

use crate::telemetry::Limit;
use crate::token_bucket::TokenBucket;
use crate::worlds::Refusal;
use crate::{Limits, Timeouts};

/// A viewer saves up joins for this long. By then its whole allowance is as good as new.
const SAVING_TIME: Duration = Duration::from_secs(10);
/// The most leaves whose allowances are kept. Beyond it the oldest expire early.
const MAX_DEPARTURES: usize = 65_536;
/// This many of a viewer's inputs may go to the publisher at once, and the rest are paced. No input
/// can overtake those that the publisher's stream has taken, so a larger burst would delay others.
const UNPACED_INPUTS: u32 = 64;
/// The pace, as a multiple of the limit. It lets a client at the limit catch up after a stall.
const CATCH_UP: u32 = 2;
/// A new connection's events wait at most this long for the paced inputs of earlier ones.
pub(super) const LONGEST_CARRY_OVER: Duration = Duration::from_secs(1);

/// Where a viewer is connected: on this node, or on the follower with this id.
type Node = Option<u64>;

struct Allowance {
    joins: TokenBucket,
    inputs: TokenBucket,
    /// When the inputs so far would all have gone, if none were unpaced.
    paced_until: Duration,
    /// This is `None` before the viewer's first connection.
    node: Option<Node>,
    /// When the viewer's last connection on another node than `node` ended.
    moved_at: Option<Duration>,
    /// This is `None` while the viewer is connected.
    left_at: Option<Duration>,
}

pub(crate) struct Allowances {
    by_viewer: HashMap<ViewerId, Allowance>,
    /// Each leave, oldest first. Its viewer may have come back since.
    departures: VecDeque<(Duration, ViewerId)>,
    joins_per_second: u32,
    inputs_per_second: u32,
    input_bytes: usize,
    longest_stall: Duration,
}

impl Allowances {
    pub(super) fn new(limits: &Limits, timeouts: &Timeouts) -> Self {
        Self {
            by_viewer: HashMap::new(),
            departures: VecDeque::new(),
            joins_per_second: limits.joins_per_second,
            inputs_per_second: limits.inputs_per_second,
            input_bytes: limits.input_bytes,
            longest_stall: timeouts.longest_stall(),
        }
    }

    pub(super) fn take_join(&mut self, viewer: ViewerId, now: Duration) -> Result<(), Refusal> {
        let rate = self.joins_per_second;
        self.get(viewer, now).joins.take(now).map_err(|wait| {
            let burst = u64::from(rate) * SAVING_TIME.as_secs();
            let cause = format!(
                "the viewer joins too often: the limit is {burst} at once, then {rate} a second"
            );
            let mut refusal =
                Refusal::over(Limit::JOINS_PER_SECOND, CloseReason::Overloaded, &cause);
            // A close has whole milliseconds, and must not invite a join that is too early.
            refusal.close.retry = Retry::After(wait + Duration::from_millis(1));
            refusal
        })
    }

    /// Records that a connection begins, and returns the limits for its welcome.
    pub(super) fn connect(&mut self, viewer: ViewerId, node: Node, now: Duration) -> InputLimits {
        let (rate, max_bytes) = (self.inputs_per_second, self.input_bytes as u64);
        let latest = now + LONGEST_CARRY_OVER + self.pace() * UNPACED_INPUTS;
        let allowance = self.get(viewer, now);
        let left_at = allowance.left_at.take();
        if allowance.node.replace(node).is_some_and(|last| last != node) {
            allowance.moved_at = left_at;
        }
        allowance.paced_until = allowance.paced_until.min(latest);
        // What the viewer has saved for a stall is not for a new connection to spend.
        let at_once = allowance.inputs.keep_at_most(rate, now);
        InputLimits { max_bytes, per_second: rate.into(), at_once: at_once.into() }
    }

    pub(super) fn disconnect(&mut self, viewer: ViewerId, now: Duration) {
        if let Some(allowance) = self.by_viewer.get_mut(&viewer) {
            allowance.left_at = Some(now);
            self.note_departure(viewer, now);
        }
    }

    /// Returns when the input is due to go to the publisher.
    pub fn take_input(&mut self, viewer: ViewerId, now: Duration) -> Result<Duration, Refusal> {
        let (rate, pace) = (self.inputs_per_second, self.pace());
        let allowance = self.get(viewer, now);
        if allowance.inputs.take(now).is_err() {
            let cause = format!("more than {rate} inputs a second");
            return Err(Refusal::over(
                Limit::INPUTS_PER_SECOND,
                CloseReason::InputOverflow,
                &cause,
            ));
        }
        allowance.paced_until = allowance.paced_until.max(now) + pace;
        Ok(allowance.paced_until.saturating_sub(pace * UNPACED_INPUTS))
    }

    pub(super) fn restart_pacing(&mut self, viewer: ViewerId) {
        self.by_viewer.entry(viewer).and_modify(|it| it.paced_until = Duration::ZERO);
    }

    pub(super) fn moved_at(&self, viewer: ViewerId) -> Option<Duration> {
        self.by_viewer.get(&viewer)?.moved_at
    }

    /// An owner tells this to the follower whose client it has just admitted.
    pub fn hand_over(&mut self, viewer: ViewerId, now: Duration) -> Handover {
        let rate = self.inputs_per_second;
        let allowance = self.get(viewer, now);
        let since_move = allowance.moved_at.map(|at| now.saturating_sub(at).as_micros() as u64);
        Handover { inputs: allowance.inputs.keep_at_most(rate, now), micros_since_move: since_move }
    }

    pub fn take_over(&mut self, viewer: ViewerId, handover: Handover, now: Duration) {
        let allowance = self.get(viewer, now);
        allowance.inputs.keep_at_most(handover.inputs, now);
        let since_move = handover.micros_since_move.map(Duration::from_micros);
        allowance.moved_at = since_move.map(|elapsed| now.saturating_sub(elapsed));
    }

    /// The time between paced inputs.
    fn pace(&self) -> Duration {
        Duration::from_secs(1) / self.inputs_per_second / CATCH_UP
    }

    /// A new allowance counts as departed, so that it expires unless a connection follows.
    fn get(&mut self, viewer: ViewerId, now: Duration) -> &mut Allowance {
        if !self.by_viewer.contains_key(&viewer) {
            self.note_departure(viewer, now);
        }
        self.by_viewer.entry(viewer).or_insert_with(|| Allowance {
            joins: TokenBucket::new(self.joins_per_second, SAVING_TIME, now),
            inputs: TokenBucket::for_messages(self.inputs_per_second, self.longest_stall, now),
            paced_until: now,
            node: None,
            moved_at: None,
            left_at: Some(now),
        })
    }

    /// Also forgets the allowances that have expired.
    fn note_departure(&mut self, viewer: ViewerId, now: Duration) {
        while let Some(&(at, departed)) = self.departures.front()
            && (at + SAVING_TIME <= now || self.departures.len() >= MAX_DEPARTURES)
        {
            self.departures.pop_front();
            if self.by_viewer.get(&departed).is_some_and(|it| it.left_at == Some(at)) {
                self.by_viewer.remove(&departed);
            }
        }
        self.departures.push_back((now, viewer));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ME: ViewerId = ViewerId(0);
    const SECOND: Duration = Duration::from_secs(1);

    fn allowances() -> Allowances {
        Allowances::new(&Limits::default(), &Timeouts::default())
    }

    #[test]
    fn departed_viewers_are_bounded_and_expire_but_a_connected_one_stays() {
        let mut allowances = allowances();
        allowances.connect(ME, None, Duration::ZERO);
        for id in 1..3 * MAX_DEPARTURES as u64 {
            let now = Duration::from_nanos(2 * id);
            allowances.connect(ViewerId(id), None, now);
            allowances.disconnect(ViewerId(id), now + Duration::from_nanos(1));
            assert!(allowances.by_viewer.len() <= MAX_DEPARTURES + 1);
        }
        allowances.connect(ViewerId(u64::MAX), None, SAVING_TIME + SECOND);
        assert_eq!((allowances.by_viewer.len(), allowances.departures.len()), (2, 1));
        assert!(allowances.by_viewer.contains_key(&ME));
    }

    #[test]
    fn a_bunch_of_inputs_is_paced_and_the_savings_end_with_their_connection() {
        let mut allowances = allowances();
        allowances.connect(ME, None, Duration::ZERO);
        let now = 30 * SECOND;
        let dues = Vec::from_iter((0..2112).map(|_| allowances.take_input(ME, now).unwrap()));
        assert_eq!(dues.iter().filter(|&&due| due <= now).count(), 64);
        assert_eq!((dues[2111] - now).as_secs_f64().round(), 2.0);

        allowances.disconnect(ME, now);
        assert_eq!(allowances.connect(ME, None, now).at_once, 512);
        assert_eq!((0..1000).filter(|_| allowances.take_input(ME, now).is_ok()).count(), 512);
    }
}
