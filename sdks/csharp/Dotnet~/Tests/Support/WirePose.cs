namespace Viewcast.Tests;

/// <summary>A pose in steps: x, y and z, and then none, one or three components of a rotation.</summary>
internal sealed record WirePose(long[] Components, int Width = 0, int Largest = 0)
{
    public const double StepsPerUnit = 1000;

    /// <summary>This is 0 for no rotation, 1 for a yaw and 2 for an orientation.</summary>
    public int Kind => (Components.Length - 2) / 2;

    public static WirePose At(double x) => new([Steps(x), 0, 0]);

    public static WirePose Facing(double x, double degrees) =>
        new([Steps(x), 0, 0, Wrap((long)Math.Round(degrees / 360 * 65536), 16)], 16);

    /// <summary>An orientation at the origin, by its largest number's index and the other three.</summary>
    public static WirePose Oriented(int largest, params double[] others) =>
        new([0, 0, 0, .. others.Select(other => (long)Math.Round(other * Math.Sqrt(2) * 2047))], 12, largest);

    public static long Wrap(long value, int width) =>
        ((value + (1L << width - 1)) & ((1L << width) - 1)) - (1L << width - 1);

    public void PutRotation(Bits bits)
    {
        bits.Put(Largest, Kind == 2 ? 2 : 0);
        Array.ForEach(Components[3..], component => bits.Put(component, Width));
    }

    /// <summary>Writes a sample without its handle, for a client whose last pose in a frame is the known one.</summary>
    public Bits PutSample(Bits bits, WirePose known)
    {
        int[] axes = [.. Enumerable.Range(0, 3).Where(axis => Components[axis] != known.Components[axis])];
        bits.Put(axes.Sum(axis => 1 << axis), 3);
        if (axes.Length > 0)
        {
            int width = axes.Max(axis => Bits.Length(Bits.Zigzag(Components[axis] - known.Components[axis])));
            bits.Put(width, 5);
            Array.ForEach(axes, axis => bits.Put(Components[axis], width));
        }
        PutRotation(bits);
        return bits;
    }

    private static long Steps(double x) => (long)Math.Round(x * StepsPerUnit);
}
