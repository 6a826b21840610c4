namespace Viewcast.Tests;

/// <summary>Writes frames in which entities move at random, in every form that motion has on the wire.</summary>
internal sealed class Crowd(int seed, int size)
{
    private readonly Random random = new(seed);
    private readonly SortedDictionary<uint, Mover> movers = [];
    private ulong sequence, lastId;

    /// <summary>Whether entities leave and enter after the first frame.</summary>
    public bool Churns { get; init; }

    /// <summary>The pose that the client must have, for each id in view.</summary>
    public IEnumerable<(ulong Id, WirePose Pose)> Poses => movers.Values.Select(mover => (mover.Id, mover.Pose));

    public byte[] NextFrame()
    {
        sequence++;
        Wire frame = Wire.Frame(sequence, sequence, sequence * 50_000);
        while (movers.Count < size)
        {
            Enter(frame, (uint)random.Next(2 * size));
        }
        AddRecords(frame);
        if (random.Next(10) > 0)
        {
            AddMotions(frame);
        }
        if (random.Next(5) == 0)
        {
            AddSamples(frame);
        }
        AddRecords(frame);
        return frame.ToArray();
    }

    private void Enter(Wire frame, uint handle)
    {
        if (!movers.ContainsKey(handle))
        {
            int reach = random.Next(2) == 0 ? 10 : 50;
            int turns = random.GetItems([0, 1, 3], 1)[0];
            var origin = new WirePose(
                [Step(reach), Step(reach), Step(reach), .. new long[turns]], turns == 0 ? 0 : random.Next(4, 21));
            // The slowest wait for more codes than an age can count.
            var mover = new Mover(++lastId, random.GetItems([1, 1, 1, 3, 200], 1)[0]) { Pose = Near(origin) };
            movers.Add(handle, mover);
            frame.Enter(handle, mover.Id).Pose(handle, mover.Pose, coder: mover.Coder = new MotionCoder(mover.Pose));
        }
    }

    private void AddRecords(Wire frame)
    {
        uint[] handles = [.. movers.Keys];
        random.Shuffle(handles);
        foreach (uint handle in handles)
        {
            Mover mover = movers[handle];
            switch (random.Next(60 * mover.Wait))
            {
                case 0:
                    mover.Coder = null;
                    frame.Rest(handle, 0);
                    break;
                case 1:
                    frame.Wake(handle, 0);
                    break;
                case 2 or 3:
                    mover.Coder = new MotionCoder(mover.Pose);
                    frame.WakeAndFollow(handle, 0);
                    break;
                case 4:
                    mover.Coder = null;
                    frame.Pose(handle, mover.Pose = Near(mover.Pose), teleport: true);
                    break;
                case 5:
                    mover.Coder ??= new MotionCoder(mover.Pose);
                    mover.Pose = random.Next(2) == 0 ? mover.Coder.Last : Near(mover.Pose);
                    frame.Pose(handle, mover.Pose, coder: mover.Coder);
                    break;
                case 6 when Churns:
                    movers.Remove(handle);
                    Enter(frame.Leave(handle), random.Next(2) == 0 ? handle : (uint)random.Next(2 * size));
                    break;
            }
        }
    }

    private void AddMotions(Wire frame)
    {
        var bits = new Bits();
        foreach (Mover mover in movers.Values.Where(mover => mover.Coder != null))
        {
            WirePose? sample = random.Next(mover.Wait) == 0 ? Near(mover.Pose) : null;
            mover.Coder!.PutCode(bits, sample);
            mover.Pose = sample ?? mover.Pose;
        }
        frame.Motions(bits);
    }

    private void AddSamples(Wire frame)
    {
        var bits = new Bits();
        uint count = 0, next = 0;
        foreach ((uint handle, Mover mover) in movers.Where(_ => random.Next(3) == 0))
        {
            WirePose known = mover.Pose;
            mover.Pose = Near(known);
            mover.Pose.PutSample(bits.Number(handle - next, 0), known);
            (count, next) = (count + 1, handle + 1);
        }
        frame.Samples(count, bits);
    }

    /// <summary>Steps stay under 2^20, so that 255 times one of them is still a miss that can be coded.</summary>
    private WirePose Near(WirePose pose) => pose with
    {
        Components = [.. pose.Components.Select((component, at) => at < 3
            ? component + Step(random.Next(20))
            : WirePose.Wrap(component + Step(random.Next(20)), pose.Width))],
        Largest = pose.Kind == 2 && random.Next(8) == 0 ? random.Next(4) : pose.Largest,
    };

    private long Step(int bits) => random.NextInt64(1 - (1L << bits), 1L << bits);

    /// <summary>On average, one in <paramref name="Wait"/> of its codes has a sample.</summary>
    private sealed record Mover(ulong Id, int Wait)
    {
        public required WirePose Pose { get; set; }
        public MotionCoder? Coder { get; set; }
    }
}
