#nullable enable

using System;

namespace Viewcast
{
    /// <summary>The blocks' values that are not whole yet. Each block keeps its array for its next value.</summary>
    internal sealed class Pieces
    {
        /// <summary>The bytes before a start were taken in this frame, and the change log points to them.</summary>
        private readonly (byte[]? Bytes, int Start, int End)[] parts = new (byte[]?, int, int)[Blocks.MaxCount];
        private ulong taken;

        /// <summary>Bit n is set if block n has had a piece.</summary>
        public ulong Mask { get; private set; }

        public void StartFrame()
        {
            for (int id = 0; taken != 0; id++, taken >>= 1)
            {
                if ((taken & 1) != 0)
                {
                    (byte[]? bytes, int start, int end) = parts[id];
                    Buffer.BlockCopy(bytes, start, bytes, 0, end - start);
                    parts[id] = (bytes, 0, end - start);
                }
            }
        }

        /// <summary>How many bytes the block's array must grow by to take a piece of this length.</summary>
        public long Growth(int id, int length)
        {
            long capacity = parts[id].Bytes?.Length ?? 0, lack = (long)parts[id].End + length - capacity;
            return lack > 0 ? Math.Max(lack, capacity) : 0;
        }

        public void Append(int id, ArraySegment<byte> data)
        {
            (byte[]? bytes, int start, int end) = parts[id];
            bytes ??= Array.Empty<byte>();
            ByteArrays.Reserve(ref bytes, end + data.Count);
            ByteArrays.Copy(data, bytes, end);
            parts[id] = (bytes, start, end + data.Count);
            Mask |= 1ul << id;
        }

        /// <summary>Removes the value of a block that has had a piece. It is valid until the next frame.</summary>
        public ArraySegment<byte> Take(int id)
        {
            (byte[]? bytes, int start, int end) = parts[id];
            parts[id].Start = end;
            Mask &= ~(1ul << id);
            taken |= 1ul << id;
            return new ArraySegment<byte>(bytes, start, end - start);
        }

        public void Discard()
        {
            for (int id = 0; Mask != 0; id++, Mask >>= 1)
            {
                parts[id].End = parts[id].Start;
            }
        }
    }
}
