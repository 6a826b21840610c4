#nullable enable

namespace Viewcast
{
    /// <summary>Why the relay closed a connection.</summary>
    public enum CloseReason
    {
        /// <summary>A reason from a later version.</summary>
        Unknown = 0,
        /// <summary>The client sent something malformed, oversized or out of order, or no hello in time.</summary>
        ProtocolError = 1,
        /// <summary>The relay does not speak this client's version.</summary>
        UnsupportedVersion = 2,
        /// <summary>The token is malformed, forged or expired.</summary>
        BadToken = 3,
        /// <summary>No game server has opened the token's world.</summary>
        WorldNotFound = 4,
        /// <summary>The world was deleted, or had no publisher for too long.</summary>
        WorldClosed = 5,
        /// <summary>The world started afresh with another declaration.</summary>
        WorldReset = 6,
        /// <summary>The same viewer connected again.</summary>
        Replaced = 7,
        /// <summary>The game removed the viewer.</summary>
        ViewerRemoved = 8,
        /// <summary>The client acknowledged nothing for too long.</summary>
        TooSlow = 9,
        /// <summary>An input would have had to be dropped.</summary>
        InputOverflow = 10,
        /// <summary>The relay is at one of its limits.</summary>
        Overloaded = 11,
        /// <summary>The relay is stopping.</summary>
        ShuttingDown = 12,
        /// <summary>A fault in the relay.</summary>
        Internal = 13,
        /// <summary>An operator disconnected the viewer.</summary>
        Kicked = 14,
        /// <summary>The relay lost touch with the node that has the world's publisher.</summary>
        CutOff = 15,
    }

    internal enum Retry
    {
        Never = 0,
        AfterDelay = 1,
        WithFreshToken = 2,
    }

    /// <summary>The relay's last message.</summary>
    internal sealed class RelayClose
    {
        public RelayClose(MessageReader fields)
        {
            var reason = (CloseReason)fields.Byte("close reason");
            Reason = reason <= CloseReason.CutOff ? reason : CloseReason.Unknown;
            Retry = (Retry)fields.Byte("retry");
            uint delayMillis = fields.Varint32("retry delay");
            if (Retry > Retry.WithFreshToken)
            {
                throw ProtocolException.OutOfRange("retry");
            }
            DelaySeconds = Retry == Retry.AfterDelay ? delayMillis / 1000.0 : 0;
            Detail = fields.Text("close detail");
        }

        public CloseReason Reason { get; }
        public Retry Retry { get; }
        public double DelaySeconds { get; }
        public string Detail { get; }
    }
}
