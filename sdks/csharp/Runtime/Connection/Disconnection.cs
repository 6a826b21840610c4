#nullable enable

using System;
using System.Globalization;

namespace Viewcast
{
    /// <summary>Why a connection or an attempt ended, and what the client does next.</summary>
    public sealed class Disconnection
    {
        internal Disconnection(DisconnectReason reason, string detail, Exception? exception = null) =>
            (Reason, Detail, Exception) = (reason, detail, exception);

        internal Disconnection(RelayClose close) : this(close.Reason, close.Detail) => Close = close;

        internal Disconnection(ProtocolException error) : this(DisconnectReason.Malformed, error.Message, error) { }

        /// <summary>What ended it.</summary>
        public DisconnectReason Reason { get; }

        /// <summary>A sentence for a person.</summary>
        public string Detail { get; }

        /// <summary>What the token callback, the socket or the decoder threw, if one did.</summary>
        public Exception? Exception { get; }

        /// <summary>Seconds until the next attempt; null if there will be none.</summary>
        public double? RetryIn { get; internal set; }

        internal RelayClose? Close { get; }

        /// <summary>One line for a log.</summary>
        public override string ToString()
        {
            string? wait = RetryIn?.ToString("0.0", CultureInfo.InvariantCulture);
            return $"{Reason}: {Detail} ({(wait == null ? "final" : $"retrying in {wait} s")})";
        }
    }
}
