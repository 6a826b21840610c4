#nullable enable

using System.Runtime.CompilerServices;

namespace Viewcast
{
    /// <summary>Most misses take few bits, and looking one up is faster than decoding it.</summary>
    internal readonly struct ShortMiss
    {
        /// <summary>The table has the orders below this, which is a power of 2.</summary>
        public const int Orders = 8;
        private const int MaxWidth = 10, Patterns = 1 << MaxWidth;

        public static readonly ShortMiss[] Table = MakeTable();

        public readonly short Value;
        /// <summary>The bits of the number that it is read as.</summary>
        public readonly byte Length;
        /// <summary>The bits that it takes on the wire. If it is not short, this is more than any window has.</summary>
        public readonly byte Width;

        private ShortMiss(int number, int width) =>
            (Value, Length, Width) = ((short)BitReader.Unzigzag(number), (byte)BitReader.Length(number), (byte)width);

        /// <summary>The place in the table of the miss that these bits start with.</summary>
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public static int Index(int order, ulong bits) => order << MaxWidth | (int)bits & (Patterns - 1);

        private static ShortMiss[] MakeTable()
        {
            var table = new ShortMiss[Orders * Patterns];
            byte[] bytes = new byte[4];
            for (int index = 0; index < table.Length; index++)
            {
                table[index] = new ShortMiss(0, byte.MaxValue);
                (bytes[0], bytes[1]) = ((byte)index, (byte)(index % Patterns >> 8));
                // Eight 0s start a long size, which may be out of range.
                if (bytes[0] != 0)
                {
                    var bits = new BitReader(bytes, 0, bytes.Length);
                    int number = bits.Number(index / Patterns, "miss"), width = 8 * bytes.Length - bits.Count;
                    table[index] = width <= MaxWidth ? new ShortMiss(number, width) : table[index];
                }
            }
            return table;
        }
    }
}
