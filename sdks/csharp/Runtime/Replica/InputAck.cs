#nullable enable

using System;

namespace Viewcast
{
    /// <summary>The last input that the game simulated.</summary>
    public readonly struct InputAck
    {
        private InputAck(ulong sequence, ArraySegment<byte> state) => (Sequence, State) = (sequence, state);

        /// <summary>What <see cref="Client.SendInput(byte[])"/> returned for the input.</summary>
        public ulong Sequence { get; }

        /// <summary>The game's exact state after that input. Copy it to keep it: the next ack overwrites it.</summary>
        public ArraySegment<byte> State { get; }

        /// <summary>Copies the state, into the old ack's array if it fits.</summary>
        internal static InputAck Overwrite(InputAck? old, ulong sequence, ArraySegment<byte> state) =>
            new(sequence, ByteArrays.Overwrite(old?.State ?? default, state));

        internal bool Is(InputAck? other) =>
            other is InputAck ack && Sequence == ack.Sequence && ByteArrays.Same(State, ack.State);
    }
}
