#nullable enable

using System;

namespace Viewcast
{
    /// <summary>Stands in for <c>Span</c>, which netstandard2.0 lacks.</summary>
    internal static class ByteArrays
    {
        public static readonly ArraySegment<byte> Empty = new(Array.Empty<byte>());

        /// <summary>Grows the array to at least this length, by doubling, and keeps its content.</summary>
        public static void Reserve(ref byte[] bytes, int length)
        {
            if (bytes.Length < length)
            {
                Array.Resize(ref bytes, Math.Max(length, 2 * bytes.Length));
            }
        }

        public static void Copy(ArraySegment<byte> from, byte[] to, int offset)
        {
            if (from.Count > 0)
            {
                Buffer.BlockCopy(from.Array, from.Offset, to, offset, from.Count);
            }
        }

        /// <summary>A copy of <paramref name="value"/>, in the array of <paramref name="old"/> if it fits.</summary>
        public static ArraySegment<byte> Overwrite(ArraySegment<byte> old, ArraySegment<byte> value)
        {
            byte[] bytes = old.Array ?? Array.Empty<byte>();
            Reserve(ref bytes, value.Count);
            Copy(value, bytes, 0);
            return new ArraySegment<byte>(bytes, 0, value.Count);
        }

        public static bool Same(ArraySegment<byte> a, ArraySegment<byte> b)
        {
            if (a.Count != b.Count)
            {
                return false;
            }
            for (int i = 0; i < a.Count; i++)
            {
                if (a.Array[a.Offset + i] != b.Array[b.Offset + i])
                {
                    return false;
                }
            }
            return true;
        }
    }
}
