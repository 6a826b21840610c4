#nullable enable

using System;

namespace Viewcast
{
    /// <summary>The classic playback rate: one of three speeds, with a delay from the deviation of arrivals.</summary>
    internal sealed class Classic
    {
        private readonly Average drift, delivery;

        public Classic(ClassicSettings settings)
        {
            Settings = settings;
            drift = new Average(settings.DriftSeconds / settings.SendInterval);
            delivery = new Average(settings.DeliverySeconds / settings.SendInterval);
            Delay = settings.SendInterval * settings.BufferMultiplier;
        }

        public ClassicSettings Settings { get; }

        public double Delay { get; private set; }

        public double TimeScale { get; private set; } = 1;

        /// <summary>This runs before each insert, so the delay depends only on the earlier snapshots.</summary>
        public void AdjustDelay(double extraDelay)
        {
            double needed = Settings.Dynamic
                ? Settings.SendInterval * (1 + Settings.Tolerance) + Math.Sqrt(delivery.Variance)
                : Settings.SendInterval * Settings.BufferMultiplier;
            Delay = needed + extraDelay;
        }

        /// <param name="arrivalGap">The time between the arrivals of the two newest snapshots.</param>
        /// <param name="lead">How far the snapshot just inserted is ahead of the timeline.</param>
        public void Observe(double? arrivalGap, double lead)
        {
            if (arrivalGap is double gap)
            {
                delivery.Add(gap);
            }
            double behind = drift.Add(lead) - Delay;
            TimeScale = behind > Settings.SendInterval * Settings.CatchupThreshold ? 1 + Settings.CatchupSpeed
                : behind < -Settings.SendInterval * Settings.SlowdownThreshold ? 1 - Settings.SlowdownSpeed
                : 1;
        }

        /// <summary>An exponential moving average, with its variance.</summary>
        private sealed class Average
        {
            private readonly double weight;
            private double? mean;

            public Average(double samples) => weight = Math.Min(2 / (samples + 1), 1);

            public double Variance { get; private set; }

            /// <summary>Returns the new mean.</summary>
            public double Add(double sample)
            {
                mean ??= sample;
                double error = sample - mean.Value;
                mean += weight * error;
                Variance = (1 - weight) * (Variance + weight * error * error);
                return mean.Value;
            }
        }
    }
}
