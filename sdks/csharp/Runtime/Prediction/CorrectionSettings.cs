#nullable enable

using System;

namespace Viewcast
{
    /// <summary>The bounds on a <see cref="Correction"/>. The defaults suit a person on foot, in metres.</summary>
    public sealed class CorrectionSettings
    {
        /// <summary>For a world at this tick rate, in Hz. The budget is three ticks, within 0.15 to 0.5 s.</summary>
        public CorrectionSettings(double tickRate) => Budget = tickRate > 0
            ? Numbers.Clamp(3 / tickRate, 0.15, 0.5)
            : throw new ArgumentOutOfRangeException(nameof(tickRate), tickRate, "It must be positive.");

        /// <summary>The seconds in which an offset is to be paid down.</summary>
        public double Budget { get; set; }

        /// <summary>The fastest that an offset shrinks, in units a second.</summary>
        public double MaxSpeed { get; set; } = 5;

        /// <summary>The fastest that an offset turns back, in radians a second.</summary>
        public double MaxTurnSpeed { get; set; } = 2 * Math.PI;

        /// <summary>A longer offset snaps at once.</summary>
        public double SnapDistance { get; set; } = 2;

        /// <summary>An offset of more radians snaps at once.</summary>
        public double SnapAngle { get; set; } = Math.PI / 2;

        /// <summary>An offset within both tolerances counts as paid, so the next error gets a fresh budget.</summary>
        public double DistanceTolerance { get; set; } = 0.01;

        /// <summary>The other tolerance, in radians.</summary>
        public double AngleTolerance { get; set; } = Math.PI / 180;
    }
}
