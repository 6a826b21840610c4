//! Runs the player's inputs at once, and again when the game server has judged the earlier ones.

use std::collections::VecDeque;

use crate::correction::Offset;
use crate::{Corrected, Correction, CorrectionSettings, Pose};

/// This is four seconds of inputs at the highest rate that a relay takes by default.
const MAX_UNACKNOWLEDGED: usize = 1024;

/// The part of a game's state that its client predicts.
pub trait Predicted {
    type Input;

    /// Simulates one input, exactly as the game server does.
    fn step(&mut self, input: &Self::Input);

    /// Where this state puts the avatar.
    fn pose(&self) -> Pose;
}

/// The avatar's predicted state, and the pose at which to draw it.
#[derive(Debug, Clone)]
pub struct Predictor<S: Predicted> {
    state: S,
    /// The pose before the newest input.
    previous: Pose,
    unacknowledged: VecDeque<(u64, S::Input)>,
    newest_sequence: u64,
    /// An ack before this sequence is stale, or its later inputs are no longer held.
    oldest_usable_ack: u64,
    correction: Correction,
}

impl<S: Predicted> Predictor<S> {
    /// Starts from this state, until the first ack replaces it.
    pub fn new(state: S, settings: CorrectionSettings) -> Self {
        Self {
            previous: state.pose(),
            state,
            unacknowledged: VecDeque::new(),
            newest_sequence: 0,
            oldest_usable_ack: 0,
            correction: Correction::new(settings),
        }
    }

    /// Simulates an input that has just been sent with this sequence. A sequence that does not
    /// rise is a new connection's, and implies [`restart`](Self::restart).
    pub fn predict(&mut self, sequence: u64, input: S::Input) {
        if sequence <= self.newest_sequence {
            self.restart();
        }
        self.newest_sequence = sequence;
        self.previous = self.state.pose();
        self.state.step(&input);
        self.unacknowledged.push_back((sequence, input));
        if self.unacknowledged.len() > MAX_UNACKNOWLEDGED
            && let Some((forgotten, _)) = self.unacknowledged.pop_front()
        {
            self.oldest_usable_ack = forgotten;
        }
    }

    /// Takes the game server's state after the input with this sequence, replays the later inputs,
    /// and hides the difference. An ack that is older than the last one does nothing.
    pub fn reconcile(&mut self, sequence: u64, state: S) -> Corrected {
        if sequence < self.oldest_usable_ack {
            return Corrected::Nothing;
        }
        self.oldest_usable_ack = sequence;
        self.unacknowledged.retain(|&(later, _)| later > sequence);
        let before = std::mem::replace(&mut self.state, state).pose();
        for (_, input) in &self.unacknowledged {
            self.state.step(input);
        }
        let after = self.state.pose();
        let corrected = self.correction.add(&before, &after);
        self.previous = match corrected {
            Corrected::Snapped => after,
            _ => Offset::between(&before, &after).apply(&self.previous),
        };
        corrected
    }

    /// Forgets the old connection's inputs. Call it on each new one, whose sequences start at 1.
    /// The old inputs that arrived are in the next ack's state, and the rest never will be.
    pub fn restart(&mut self) {
        self.unacknowledged.clear();
        self.newest_sequence = 0;
        self.oldest_usable_ack = 0;
    }

    /// Lets the correction decay. Call it once for each rendered frame.
    pub fn advance(&mut self, dt: f64) {
        self.correction.advance(dt);
    }

    /// The pose to draw. Where inputs are slower than frames, `alpha` is the share of an input's
    /// time that has passed since the newest one; otherwise pass 1.
    pub fn pose(&self, alpha: f64) -> Pose {
        let alpha = if alpha < 1.0 { alpha.max(0.0) } else { 1.0 };
        self.correction.apply(&self.previous.interpolate(&self.state.pose(), alpha))
    }

    /// The true predicted state, without the correction's offset.
    pub fn state(&self) -> &S {
        &self.state
    }

    /// How many inputs an ack would replay at most.
    pub fn unacknowledged(&self) -> usize {
        self.unacknowledged.len()
    }

    /// How many times the drawn pose has jumped.
    pub fn snaps(&self) -> u64 {
        self.correction.snaps()
    }
}
