#nullable enable

using System;

namespace Viewcast
{
    /// <summary>
    /// Simulates the player's inputs at once, and replays the unacknowledged ones after each ack. With structs
    /// for the state and the input, it allocates nothing.
    /// </summary>
    public sealed class Predictor<TState, TInput>
    {
        /// <summary>Two seconds of inputs at the highest rate that a relay takes by default.</summary>
        private const int MaxUnacknowledged = 1024;

        private readonly Func<TState, TInput, TState> step;
        private readonly Func<TState, Pose3d> poseOf;
        private readonly Ring<(ulong Sequence, TInput Input)> unacknowledged = new();
        private readonly Correction correction;
        /// <summary>The pose before the newest input.</summary>
        private Pose3d previous;
        private ulong newestSequence;
        /// <summary>An ack with a lower sequence is stale, or the inputs after it are no longer kept.</summary>
        private ulong oldestUsableAck;

        /// <param name="state">The state to predict from until the first ack.</param>
        /// <param name="step">Simulates one input, exactly as the game server does.</param>
        /// <param name="pose">Where a state puts the avatar.</param>
        /// <param name="settings">How errors are hidden.</param>
        public Predictor(
            TState state, Func<TState, TInput, TState> step, Func<TState, Pose3d> pose, CorrectionSettings settings)
        {
            this.step = step ?? throw new ArgumentNullException(nameof(step));
            poseOf = pose ?? throw new ArgumentNullException(nameof(pose));
            correction = new Correction(settings);
            State = state;
            previous = pose(state);
        }

        /// <summary>The true predicted state, without the correction's offset.</summary>
        public TState State { get; private set; }

        /// <summary>How many inputs an ack would replay at most.</summary>
        public int Unacknowledged => unacknowledged.Count;

        /// <summary>How many times the drawn pose has jumped.</summary>
        public long Snaps => correction.Snaps;

        /// <summary>
        /// Simulates an input that has just been sent with this sequence. A sequence that does not rise is a new
        /// connection's, and implies <see cref="Restart"/>.
        /// </summary>
        public void Predict(ulong sequence, TInput input)
        {
            if (sequence <= newestSequence)
            {
                Restart();
            }
            newestSequence = sequence;
            previous = poseOf(State);
            State = step(State, input);
            if (unacknowledged.Count == MaxUnacknowledged)
            {
                oldestUsableAck = unacknowledged.TakeFirst().Sequence;
            }
            unacknowledged.Add((sequence, input));
        }

        /// <summary>
        /// Takes the game server's state after the input with this sequence, replays the later inputs, and hides the
        /// difference. An ack that is older than the last one does nothing.
        /// </summary>
        public Corrected Reconcile(ulong sequence, TState state)
        {
            if (sequence < oldestUsableAck)
            {
                return Corrected.Nothing;
            }
            oldestUsableAck = sequence;
            while (unacknowledged.Count > 0 && unacknowledged[0].Sequence <= sequence)
            {
                unacknowledged.TakeFirst();
            }
            Pose3d before = poseOf(State);
            for (int i = 0; i < unacknowledged.Count; i++)
            {
                state = step(state, unacknowledged[i].Input);
            }
            State = state;
            Pose3d after = poseOf(state);
            Corrected corrected = correction.Add(before, after);
            previous = corrected == Corrected.Snapped ? after : PoseOffset.Between(before, after).Apply(previous);
            return corrected;
        }

        /// <summary>
        /// Call this on each new connection, whose sequences start at 1. The old one's inputs are not replayed again:
        /// those that arrived are in the next ack's state, and the rest never will be.
        /// </summary>
        public void Restart()
        {
            unacknowledged.Clear();
            newestSequence = 0;
            oldestUsableAck = 0;
        }

        /// <summary>Decays the correction's offset. Call this once for each rendered frame.</summary>
        public void Advance(double dt) => correction.Advance(dt);

        /// <summary>
        /// The pose to draw. Where inputs are slower than frames, <paramref name="alpha"/> is the share of an input's
        /// time that has passed since the newest one.
        /// </summary>
        public Pose3d Pose(double alpha = 1) =>
            correction.Apply(previous.Interpolate(poseOf(State), alpha < 1 ? Math.Max(alpha, 0) : 1));
    }
}
