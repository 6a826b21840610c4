#nullable enable

using System;

namespace Viewcast
{
    /// <summary>A queue of byte strings in one reused array. The caller keeps their lengths.</summary>
    internal sealed class ByteQueue
    {
        /// <summary>An array that a backlog grew beyond this size is released once the queue is empty.</summary>
        private const int KeptBytes = 1 << 20;

        private byte[] bytes = Array.Empty<byte>();
        private int start;

        public int Length { get; private set; }

        public void Push(ArraySegment<byte> data)
        {
            int needed = Length + data.Count;
            if (start + needed > bytes.Length)
            {
                // The array is reused only if a third of it stays free, so that moves are rare.
                byte[] target = needed + needed / 2 <= bytes.Length ? bytes : new byte[2 * needed];
                Buffer.BlockCopy(bytes, start, target, 0, Length);
                bytes = target;
                start = 0;
            }
            ByteArrays.Copy(data, bytes, start + Length);
            Length = needed;
        }

        /// <summary>Removes the oldest bytes. The result is valid until the next push.</summary>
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
