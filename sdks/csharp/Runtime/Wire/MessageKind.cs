#nullable enable

namespace Viewcast
{
    /// <summary>The first byte of a message.</summary>
    internal enum MessageKind : byte
    {
        Welcome = 0x01,
        Frame = 0x02,
        Close = 0x03,
        Pong = 0x04,
        Hello = 0x11,
        Ack = 0x12,
        Input = 0x13,
        Ping = 0x14,
    }
}
