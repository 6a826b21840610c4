#nullable enable

namespace Viewcast
{
    /// <summary>Measures the round trip, and notices a relay that has gone silent.</summary>
    internal sealed class Heartbeat
    {
        /// <summary>Silence is counted in pings, not seconds, so a suspended app does not wake to a timeout.</summary>
        public const int MaxUnanswered = 10;
        private const double IntervalSeconds = 1;
        private const int Remembered = 16;

        private readonly double[] sentAt = new double[Remembered];
        private ulong sent, answered;
        private int unanswered;
        private double dueAt = double.NegativeInfinity;

        public double? RoundTrip { get; private set; }

        public bool RelayIsSilent => unanswered >= MaxUnanswered;

        public bool IsDue(double now) => now >= dueAt;

        public void HeardFromRelay() => unanswered = 0;

        /// <summary>Records that a ping is sent now, and returns its number.</summary>
        public ulong Next(double now)
        {
            dueAt = now + IntervalSeconds;
            unanswered++;
            sent++;
            sentAt[sent % Remembered] = now;
            return sent;
        }

        public void Answered(ulong number, double now)
        {
            if (number <= answered || number > sent || sent - number >= Remembered)
            {
                return;
            }
            answered = number;
            double sample = now - sentAt[number % Remembered];
            // A longer sample spans a suspension of the app, and says nothing about the network.
            if (sample < MaxUnanswered * IntervalSeconds)
            {
                RoundTrip = RoundTrip is double mean ? mean + (sample - mean) / 8 : sample;
            }
        }
    }
}
