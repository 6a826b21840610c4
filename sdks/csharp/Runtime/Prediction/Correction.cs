#nullable enable

using System;

namespace Viewcast
{
    /// <summary>What a <see cref="Correction"/> did with an error.</summary>
    /// <remarks>Later versions may add outcomes.</remarks>
    public enum Corrected
    {
        /// <summary>There was no error.</summary>
        Nothing,
        /// <summary>It joined the offset that is being paid, within what is left of that one's budget.</summary>
        Merged,
        /// <summary>The offset before it was as good as paid, so it has a fresh budget.</summary>
        Replaced,
        /// <summary>It was too large to hide: the drawn pose jumps to the true one.</summary>
        Snapped,
    }

    /// <summary>
    /// Hides a misprediction: a visual offset, kept apart from the true pose and paid down within a budget of time.
    /// Steady small errors never snap, and a lasting divergence always does.
    /// </summary>
    public sealed class Correction
    {
        /// <summary>Less than this, in world units, radians or seconds, is only rounding.</summary>
        private const double Negligible = 1e-9;

        private PoseOffset offset;
        private double secondsLeft;

        /// <summary>Without an offset.</summary>
        public Correction(CorrectionSettings settings) =>
            Settings = settings ?? throw new ArgumentNullException(nameof(settings));

        /// <summary>They may be changed at any time.</summary>
        public CorrectionSettings Settings { get; }

        /// <summary>How many times the drawn pose has jumped.</summary>
        public long Snaps { get; private set; }

        /// <summary>The true pose has just changed, and that should not show.</summary>
        public Corrected Add(in Pose3d before, in Pose3d after)
        {
            var error = PoseOffset.Between(after, before);
            if (error.IsWithin(Negligible, Negligible))
            {
                return Corrected.Nothing;
            }
            bool hadDecayed = offset.IsWithin(Settings.DistanceTolerance, Settings.AngleTolerance);
            offset = offset.Plus(error);
            if (!offset.IsWithin(Settings.SnapDistance, Settings.SnapAngle))
            {
                Snap();
                return Corrected.Snapped;
            }
            if (hadDecayed)
            {
                secondsLeft = Settings.Budget;
                return Corrected.Replaced;
            }
            return Corrected.Merged;
        }

        /// <summary>
        /// Pays for <paramref name="dt"/> seconds. However they are divided into frames, the result is the same.
        /// </summary>
        public void Advance(double dt)
        {
            dt = Numbers.AtLeastZero(dt);
            double excess = dt - secondsLeft;
            Decay(dt);
            if (secondsLeft > 0 || offset.IsNone)
            {
                return;
            }
            if (offset.IsWithin(Settings.MaxSpeed * Settings.Budget, Settings.MaxTurnSpeed * Settings.Budget))
            {
                secondsLeft = Settings.Budget;
                Decay(excess);
            }
            else
            {
                Snap();
            }
        }

        /// <summary>The pose to draw, given the true one.</summary>
        public Pose3d Apply(in Pose3d pose) => offset.Apply(pose);

        /// <summary>Drops the offset without counting a snap, as when the game itself teleports the avatar.</summary>
        public void Clear() => (offset, secondsLeft) = (default, 0);

        /// <summary>Pays evenly over what is left of the budget, as far as the speeds allow.</summary>
        private void Decay(double dt)
        {
            dt = Math.Min(dt, secondsLeft);
            if (dt <= 0)
            {
                return;
            }
            double moved = Share(offset.Move.Length, Settings.MaxSpeed, dt);
            double turned = Share(offset.Turn.Angle, Settings.MaxTurnSpeed, dt);
            Quaterniond turn =
                turned < 1 ? Quaterniond.Slerp(offset.Turn, Quaterniond.Identity, turned) : Quaterniond.Identity;
            offset = new PoseOffset(offset.Move * (1 - moved), turn);
            // Rounding must not decide whether a budget ends before or after the next error.
            secondsLeft = secondsLeft - dt < Negligible ? 0 : secondsLeft - dt;
        }

        private double Share(double size, double speed, double dt) =>
            size > 0 ? Math.Min(dt / secondsLeft, speed * dt / size) : 1;

        private void Snap()
        {
            Clear();
            Snaps++;
        }
    }
}
