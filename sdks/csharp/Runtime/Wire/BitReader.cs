#nullable enable

using System;
using System.Runtime.CompilerServices;

namespace Viewcast
{
    /// <summary>Reads bits from a message, lowest first. Each method takes the field's name for its error.</summary>
    internal struct BitReader
    {
        private const int NumberBits = 31, WindowBits = 56;
        /// <summary>A number's size is in unary below this, and from here on in a field of its own.</summary>
        private const int UnarySizes = 8, SizeBits = 5;

        private readonly byte[] bytes;
        private readonly int end;
        /// <summary>The first byte that the count does not cover.</summary>
        private int next;

        public BitReader(byte[] bytes, int next, int end) =>
            (this.bytes, this.next, this.end, Window, Count) = (bytes, next, end, 0, 0);

        /// <summary>The next bits. Any above the count are zeros, or are true bits of the next byte.</summary>
        public ulong Window { readonly get; private set; }

        public int Count { readonly get; private set; }

        /// <summary>The index of the byte after the padding.</summary>
        public readonly int NextByte => next - (Count >> 3);

        /// <summary>The number nearest to zero that has the same low bits.</summary>
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public static long Wrap(long value, int width) => value << (64 - width) >> (64 - width);

        public static int Unzigzag(int number) => (number >> 1) ^ -(number & 1);

        /// <summary>The bits up to the highest 1. A double's exponent gives them, as netstandard2.0 cannot.</summary>
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public static int Length(int number) => (int)(BitConverter.DoubleToInt64Bits(number + 0.5) >> 52) - 1022;

        /// <summary>Passes over bits that are in the window.</summary>
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public void Skip(int width)
        {
            Window >>= width;
            Count -= width;
        }

        /// <summary>Reads up to 56 bits.</summary>
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public long Take(int width, string field)
        {
            if (width > Count)
            {
                Require(width, field);
            }
            long bits = (long)Window & ((1L << width) - 1);
            Skip(width);
            return bits;
        }

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public bool Flag(string field) => Take(1, field) != 0;

        public int Number(int order, string field)
        {
            if (Count < UnarySizes + SizeBits)
            {
                Fill();
            }
            int bits = (int)Window;
            int prefix = Length(bits & -bits & ((1 << UnarySizes) - 1)), size = prefix - 1;
            if (prefix == 0)
            {
                prefix = UnarySizes + SizeBits;
                size = bits >> UnarySizes & ((1 << SizeBits) - 1);
            }
            if (size + order > NumberBits)
            {
                throw ProtocolException.OutOfRange(field);
            }
            // A size above 0 implies the highest bit. A branch on it would be mispredicted.
            int implied = -size >> 31 & 1, rest = size - implied + order;
            return (int)(Take(prefix + rest, field) >> prefix) | implied << rest;
        }

        public int Signed(int order, string field) => Unzigzag(Number(order, field));

        /// <summary>Fills the window. A read does so if it must, but at a time that is hard to predict.</summary>
        public void Fill()
        {
            if (BitConverter.IsLittleEndian && end - next >= sizeof(ulong))
            {
                Window |= (ulong)BitConverter.ToInt64(bytes, next) << Count;
                next += (63 - Count) >> 3;
                Count |= WindowBits;
            }
            for (; Count < WindowBits && next < end; Count += 8, next++)
            {
                Window |= (ulong)bytes[next] << Count;
            }
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        private void Require(int width, string field)
        {
            Fill();
            if (width > Count)
            {
                throw ProtocolException.Truncated(field);
            }
        }
    }
}
