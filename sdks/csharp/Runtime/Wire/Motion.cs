#nullable enable

using System;

namespace Viewcast
{
    /// <summary>What follows the tag and the slot of a motion record.</summary>
    internal readonly struct Motion
    {
        public const long MaxSteps = (1L << 51) - 1;
        private const int YawBit = 0x08, OrientationBit = 0x10, AbsoluteBit = 0x20, TeleportBit = 0x40;

        public readonly bool IsAbsolute, IsTeleport;
        public readonly (long X, long Y, long Z) Steps;
        public readonly PackedRotation Rotation;

        public Motion(byte tag, ref MessageReader fields)
        {
            IsAbsolute = (tag & AbsoluteBit) != 0;
            IsTeleport = (tag & TeleportBit) != 0;
            if (IsTeleport && !IsAbsolute)
            {
                throw ProtocolException.UnknownRecord(tag);
            }
            Steps = (Axis(tag & 1, ref fields), Axis(tag & 2, ref fields), Axis(tag & 4, ref fields));
            Rotation = (tag & (YawBit | OrientationBit)) switch
            {
                0 => default,
                YawBit => new PackedRotation(RotationKind.Yaw, fields.LittleEndian(2, "yaw")),
                OrientationBit => new PackedRotation(RotationKind.Orientation, fields.LittleEndian(5, "orientation")),
                _ => throw ProtocolException.UnknownRecord(tag),
            };
        }

        private static long Axis(int present, ref MessageReader fields)
        {
            long steps = present == 0 ? 0 : fields.Signed("position");
            return steps is >= -2 * MaxSteps and <= 2 * MaxSteps
                ? steps
                : throw ProtocolException.OutOfRange("position");
        }
    }

    internal enum RotationKind : byte
    {
        None,
        Yaw,
        Orientation,
    }

    /// <summary>A rotation in its wire form. It is unpacked in float32, as the relay packed it.</summary>
    internal readonly struct PackedRotation
    {
        private const double YawStep = 2 * Math.PI / 65536;
        private const float ComponentZero = 2047;
        private const float LargestOther = 0.70710678f;

        public readonly RotationKind Kind;
        private readonly ulong bits;

        public PackedRotation(RotationKind kind, ulong bits) => (Kind, this.bits) = (kind, bits);

        public double? Yaw => Kind == RotationKind.Yaw ? (float)(unchecked((short)bits) * YawStep) : (double?)null;

        public Quaterniond? Orientation
        {
            get
            {
                if (Kind != RotationKind.Orientation)
                {
                    return null;
                }
                float a = Component(0), b = Component(12), c = Component(24);
                // The casts keep Mono from carrying more precision than the other SDKs do.
                float squares = (float)((float)((float)(a * a) + (float)(b * b)) + (float)(c * c));
                float largest = (float)Math.Sqrt(Math.Max((float)(1 - squares), 0));
                return (bits >> 36 & 3) switch
                {
                    0 => new Quaterniond(largest, a, b, c),
                    1 => new Quaterniond(a, largest, b, c),
                    2 => new Quaterniond(a, b, largest, c),
                    _ => new Quaterniond(a, b, c, largest),
                };
            }
        }

        public bool Is(PackedRotation other) => Kind == other.Kind && bits == other.bits;

        private float Component(int shift) =>
            (float)((float)(((bits >> shift & 0xfff) - ComponentZero) / ComponentZero) * LargestOther);
    }
}
