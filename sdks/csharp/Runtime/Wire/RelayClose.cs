#nullable enable

namespace Viewcast
{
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
            var reason = (DisconnectReason)fields.Byte("close reason");
            Reason = reason <= DisconnectReason.CutOff ? reason : DisconnectReason.Unknown;
            Retry = (Retry)fields.Byte("retry");
            uint delayMillis = fields.Varint32("retry delay");
            if (Retry > Retry.WithFreshToken)
            {
                throw ProtocolException.OutOfRange("retry");
            }
            DelaySeconds = Retry == Retry.AfterDelay ? delayMillis / 1000.0 : 0;
            Detail = fields.Text("close detail");
        }

        public DisconnectReason Reason { get; }
        public Retry Retry { get; }
        public double DelaySeconds { get; }
        public string Detail { get; }
    }
}
