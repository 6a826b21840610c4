#nullable enable

using System;

namespace Viewcast
{
    /// <summary>
    /// Byte strings, first in and first out, in one array that is used again. Callers keep the lengths.
    /// </summary>
    internal sealed class ByteQueue
    {
        /// <summary>A larger array is left over from a backlog, and is let go once that is gone.</summary>
        private const int KeptBytes = 1 << 20;

        private byte[] bytes = Array.Empty<byte>();
        private int start;

        public int Length { get; private set; }

        public void Push(ArraySegment<byte> data)
        {
            int needed = Length + data.Count;
            if (start + needed > bytes.Length)
            {
                // Leaving a third free keeps moves rare.
                byte[] target = needed + needed / 2 <= bytes.Length ? bytes : new byte[2 * needed];
                Buffer.BlockCopy(bytes, start, target, 0, Length);
                (bytes, start) = (target, 0);
            }
            ByteArrays.Copy(data, bytes, start + Length);
            Length = needed;
        }

        /// <summary>The oldest bytes, valid until the next push.</summary>
        public ArraySegment<byte> Pop(int count)
        {
            var data = new ArraySegment<byte>(bytes, start, count);
            Length -= count;
            start = Length == 0 ? 0 : start + count;
            if (Length == 0 && bytes.Length > KeptBytes)
            {
                bytes = Array.Empty<byte>();
            }
            return data;
        }
    }
}
