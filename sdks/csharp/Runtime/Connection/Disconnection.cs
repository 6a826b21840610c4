#nullable enable

using System;
using System.Globalization;

namespace Viewcast
{
    /// <summary>What ended a connection, or an attempt at one.</summary>
    public enum DisconnectCause
    {
        /// <summary>The relay closed it, with a <see cref="Disconnection.Reason"/>.</summary>
        Closed,
        /// <summary>The socket could not connect, or broke.</summary>
        Transport,
        /// <summary>No welcome came within 10 s, or nothing answered 10 pings.</summary>
        Timeout,
        /// <summary>The relay sent something malformed.</summary>
        Protocol,
        /// <summary>The token callback failed, or took over 10 s.</summary>
        Token,
        /// <summary>The URL is not a WebSocket's.</summary>
        Url,
    }

    /// <summary>Why a connection or an attempt ended, and what the client does next.</summary>
    public sealed class Disconnection
    {
        internal Disconnection(DisconnectCause cause, string detail, Exception? exception = null)
        {
            (Cause, Detail, Exception) = (cause, detail, exception);
        }

        internal Disconnection(RelayClose close) : this(DisconnectCause.Closed, close.Detail) => Close = close;

        internal Disconnection(ProtocolException error) : this(DisconnectCause.Protocol, error.Message, error) { }

        /// <summary>What ended it.</summary>
        public DisconnectCause Cause { get; }

        /// <summary>The relay's reason, if the relay closed it.</summary>
        public CloseReason? Reason => Close?.Reason;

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
            string cause = Reason?.ToString() ?? Cause.ToString();
            string? wait = RetryIn?.ToString("0.0", CultureInfo.InvariantCulture);
            return $"{cause}: {Detail} ({(wait == null ? "final" : $"retrying in {wait} s")})";
        }
    }
}
