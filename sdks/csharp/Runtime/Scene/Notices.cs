#nullable enable

using System;

namespace Viewcast
{
    // Bytes are lent to a handler until it returns. A time is the game's, in seconds, and may be long past.

    /// <summary>A block has a new value; null if it was cleared.</summary>
    public delegate void BlockNotice(SceneEntity entity, int block, ArraySegment<byte>? data);

    /// <summary>Something happened to an entity, once. Copy the data to keep it.</summary>
    public delegate void EventNotice(SceneEntity entity, uint kind, ArraySegment<byte> data, double time);

    /// <summary>From the game to this viewer alone. Copy the data to keep it.</summary>
    public delegate void MessageNotice(uint kind, ArraySegment<byte> data, double time);

    /// <summary>
    /// The last input that the game has simulated, with its state and the avatar's local pose after it.
    /// </summary>
    public delegate void InputAckNotice(ulong sequence, ArraySegment<byte> state, Pose3d? pose);
}
