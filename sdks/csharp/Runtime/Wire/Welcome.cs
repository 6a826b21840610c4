#nullable enable

using System;

namespace Viewcast
{
    /// <summary>The axis that a yaw turns about.</summary>
    public enum UpAxis
    {
        /// <summary>The y axis is up, as in Unity and Godot.</summary>
        Y = 1,
        /// <summary>The z axis is up, which also suits 2D games that use x and y.</summary>
        Z = 2,
    }

    /// <summary>What the relay says of the world and of one connection, as it accepts a client.</summary>
    public sealed class Welcome
    {
        internal const ulong Version = 2;

        private Welcome(MessageReader reader)
        {
            ulong version = reader.Varint("version");
            if (version != Version)
            {
                throw new ProtocolException($"the welcome is of version {version}, not {Version}");
            }
            reader.Varint("capabilities");
            Viewer = reader.Varint("viewer");
            Connection = reader.Varint("connection");
            TickRate = reader.PositiveDouble("tick rate");
            Precision = reader.PositiveDouble("precision");
            UpAxis = (UpAxis)reader.Byte("up axis");
            if (UpAxis != UpAxis.Y && UpAxis != UpAxis.Z)
            {
                throw ProtocolException.OutOfRange("up axis");
            }
            MaxInputBytes = Capped(reader.Varint("largest input"));
            InputsPerSecond = Capped(reader.Varint("inputs a second"));
            InputsAtOnce = Capped(reader.Varint("inputs at once"));
        }

        /// <summary>The id of the viewer that the token names.</summary>
        public ulong Viewer { get; }

        /// <summary>The number by which the game server knows this connection.</summary>
        public ulong Connection { get; }

        /// <summary>Ticks per second.</summary>
        public double TickRate { get; }

        /// <summary>One step of a coordinate, in world units.</summary>
        public double Precision { get; }

        /// <summary>The axis that a yaw turns about.</summary>
        public UpAxis UpAxis { get; }

        /// <summary>The size of the largest input that the relay takes.</summary>
        public int MaxInputBytes { get; }

        /// <summary>How many inputs the relay takes in a second.</summary>
        public int InputsPerSecond { get; }

        /// <summary>How many inputs the viewer may send straight after the welcome.</summary>
        public int InputsAtOnce { get; }

        /// <summary>Reads a whole welcome message.</summary>
        /// <exception cref="ProtocolException">The message is malformed, or is not a welcome.</exception>
        public static Welcome Decode(ArraySegment<byte> message) =>
            new(MessageReader.Open(message, MessageKind.Welcome));

        private static int Capped(ulong limit) => (int)Math.Min(limit, int.MaxValue);
    }
}
