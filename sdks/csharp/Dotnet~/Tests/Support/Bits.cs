using System.Numerics;

namespace Viewcast.Tests;

/// <summary>Writes the bits that end a record.</summary>
internal sealed class Bits
{
    private readonly List<byte> bytes = [];
    private int count;

    public static long Zigzag(long number) => number >= 0 ? 2 * number : -2 * number - 1;

    public static int Length(long number) => 64 - BitOperations.LeadingZeroCount((ulong)number);

    /// <summary>Takes 0s and 1s in the order in which they are read, and skips spaces.</summary>
    public static Bits Parse(string digits) =>
        digits.Where(digit => digit != ' ').Aggregate(new Bits(), (bits, digit) => bits.Flag(digit == '1'));

    public byte[] ToArray() => [.. bytes];

    public Bits Flag(bool value) => Put(value ? 1 : 0, 1);

    public Bits Put(long value, int width)
    {
        for (int bit = 0; bit < width; bit++, count++)
        {
            if (count % 8 == 0)
            {
                bytes.Add(0);
            }
            bytes[^1] |= (byte)((value >> bit & 1) << count % 8);
        }
        return this;
    }

    public Bits Number(long number, int order)
    {
        int size = Length(number >> order);
        _ = size < 8 ? Put(0, size).Flag(true) : Put(0, 8).Put(size, 5);
        return Put(number, Math.Max(size - 1, 0) + order);
    }

    public Bits Signed(long number, int order) => Number(Zigzag(number), order);
}
