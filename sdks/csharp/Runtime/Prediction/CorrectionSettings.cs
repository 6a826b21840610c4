#nullable enable

using System;

namespace Viewcast
{
    /// <summary>The bounds on a <see cref="Correction"/>. The defaults suit a person on foot, in metres.</summary>
    public sealed class CorrectionSettings
    {
        /// <summary>Sets <see cref="Budget"/> to three ticks at this rate in Hz, within 0.15 to 0.5 s.</summary>
        public CorrectionSettings(double tickRate) => Budget = tickRate > 0
            ? Numbers.Clamp(3 / tickRate, 0.15, 0.5)
            : throw new ArgumentOutOfRangeException(nameof(tickRate), tickRate, "It must be positive.");

        /// <summary>The smoothing duration: the seconds in which an offset should decay.</summary>
        public double Budget { get; set; }

        /// <summary>The fastest that an offset shrinks, in units a second.</summary>
        public double MaxSpeed { get; set; } = 5;

        /// <summary>The fastest that an offset turns back, in radians a second.</summary>
        public double MaxTurnSpeed { get; set; } = 2 * Math.PI;

        /// <summary>An offset of more units than this snaps at once.</summary>
        public double SnapDistance { get; set; } = 2;

        /// <summary>An offset of more radians than this snaps at once.</summary>
        public double SnapAngle { get; set; } = Math.PI / 2;

        /// <summary>An offset within this distance and <see cref="AngleTolerance"/> counts as decayed.</summary>
        public double DistanceTolerance { get; set; } = 0.01;

        /// <summary>The tolerance for an offset's rotation, in radians.</summary>
        public double AngleTolerance { get; set; } = Math.PI / 180;
    }
}
