#nullable enable

using System;
using System.Diagnostics;

namespace Viewcast
{
    /// <summary>What a <see cref="Client"/> can be given beside its URL and token.</summary>
    public sealed class ClientOptions
    {
        /// <summary>Makes the socket for each attempt. A WebGL build must supply its own.</summary>
        public Func<IRelaySocket> CreateSocket { get; set; } = () => new DotnetSocket();

        /// <summary>Gives seconds on a clock that never goes back. Tests replace it.</summary>
        internal Func<double> Clock { get; set; } = () => Stopwatch.GetTimestamp() / (double)Stopwatch.Frequency;
    }
}
