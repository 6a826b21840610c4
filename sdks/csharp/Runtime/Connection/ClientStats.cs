#nullable enable

using System.Globalization;

namespace Viewcast
{
    /// <summary>Figures for a debug overlay. Times are in seconds. The predictor counts snaps.</summary>
    public readonly struct ClientStats
    {
        internal ClientStats(ViewcastScene scene, in ConnectionStatus connection)
        {
            Delay = scene.Delay;
            Jitter = scene.Jitter;
            Stalls = scene.Stalls;
            RoundTrip = connection.RoundTrip;
            BytesPerSecond = connection.BytesPerSecond;
        }

        /// <summary>How long after its usual arrival a frame is drawn.</summary>
        public double Delay { get; }

        /// <summary>The mean difference between the transit times of successive frames.</summary>
        public double Jitter { get; }

        /// <summary>The average time to the relay and back, or null until this connection's first pong.</summary>
        public double? RoundTrip { get; }

        /// <summary>The bytes of the messages that arrived in the last whole second.</summary>
        public long BytesPerSecond { get; }

        /// <summary>How many times playback has run out of frames, over all connections.</summary>
        public long Stalls { get; }

        /// <summary>One line for an overlay.</summary>
        public override string ToString() => string.Format(
            CultureInfo.InvariantCulture,
            "delay {0:0} ms, jitter {1:0} ms, round trip {2:0} ms, {3} B/s, {4} stalls",
            Delay * 1000, Jitter * 1000, RoundTrip * 1000 ?? 0, BytesPerSecond, Stalls);
    }
}
