#nullable enable

namespace Viewcast
{
    /// <summary>The settings of a classic <see cref="Timeline{TSnapshot}"/>, with Mirror's defaults of 2022.</summary>
    public sealed class ClassicSettings
    {
        /// <summary>The defaults, for snapshots that are sent every <paramref name="sendInterval"/> seconds.</summary>
        public ClassicSettings(double sendInterval) => SendInterval = sendInterval;

        /// <summary>Seconds between snapshots.</summary>
        public double SendInterval { get; }

        /// <summary>The delay in send intervals, when it is not dynamic.</summary>
        public double BufferMultiplier { get; set; } = 2;

        /// <summary>Makes the delay one send interval, the deviation of arrivals, and the tolerance.</summary>
        public bool Dynamic { get; set; } = true;

        /// <summary>The safety margin in a dynamic delay, in send intervals.</summary>
        public double Tolerance { get; set; } = 1;

        /// <summary>How much faster the timeline plays when it is behind, as a fraction.</summary>
        public double CatchupSpeed { get; set; } = 0.01;

        /// <summary>How much slower the timeline plays when it is ahead, as a fraction.</summary>
        public double SlowdownSpeed { get; set; } = 0.01;

        /// <summary>How far behind the timeline must be to catch up, in send intervals.</summary>
        public double CatchupThreshold { get; set; } = 1;

        /// <summary>How far ahead the timeline must be to slow down, in send intervals.</summary>
        public double SlowdownThreshold { get; set; } = 1;

        /// <summary>The seconds over which the timeline's drift is averaged.</summary>
        public double DriftSeconds { get; set; } = 1;

        /// <summary>The seconds over which the gaps between arrivals are averaged.</summary>
        public double DeliverySeconds { get; set; } = 2;

        internal ClassicSettings Copy() => (ClassicSettings)MemberwiseClone();
    }
}
