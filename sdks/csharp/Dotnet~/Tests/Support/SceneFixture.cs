namespace Viewcast.Tests;

/// <summary>One rendered frame, with the pose of entity 5 if it was drawn.</summary>
internal sealed record Drawn(double Now, double Time, Pose3d? Pose)
{
    public double X => Pose!.Value.Position.X;
}

/// <summary>A scene that gets a frame for each tick at 20 Hz, 40 ms late, and is drawn at 60 Hz.</summary>
internal sealed class SceneFixture
{
    public const double TickSeconds = 0.05, FrameSeconds = 1.0 / 60;
    public const ulong Id = 5;

    private readonly Queue<(double At, Wire Frame)> inFlight = [];
    private readonly Random random = new(1);
    private ulong sequence;
    private double now, drawnAt;

    public ViewcastScene Scene { get; } = new(Welcome.Decode(Wire.Welcome()));
    public ulong Tick { get; private set; }
    public ulong EpochMicros { get; init; }
    public double Jitter { get; init; }
    /// <summary>A hidden tab receives but does not draw, and a suspended app does neither.</summary>
    public bool Draws { get; set; } = true;
    public bool Receives { get; set; } = true;
    /// <summary>While this is set, the relay sends no frames.</summary>
    public bool Skips { get; set; }
    public byte Flags { get; set; } = Wire.Synced;

    /// <summary>Plays this many ticks, whose records are written from the tick's number.</summary>
    public List<Drawn> Run(int ticks, Action<Wire, ulong>? write = null)
    {
        var drawn = new List<Drawn>();
        for (int i = 0; i < ticks; i++)
        {
            double sentAt = 0.003 + Tick * TickSeconds;
            Tick++;
            if (!Skips)
            {
                sequence++;
                Wire frame = Wire.Frame(sequence, Tick, EpochMicros + Tick * 50_000, Flags);
                write?.Invoke(frame, Tick);
                inFlight.Enqueue((sentAt + 0.04 + random.NextDouble() * Jitter, frame));
            }
            while (now + FrameSeconds < sentAt + TickSeconds)
            {
                now += FrameSeconds;
                RenderFrame(drawn);
            }
        }
        return drawn;
    }

    private void RenderFrame(List<Drawn> drawn)
    {
        while (Receives && inFlight.TryPeek(out var next) && next.At <= now)
        {
            Scene.Receive(inFlight.Dequeue().Frame, now);
        }
        if (Draws)
        {
            Scene.Advance(now - drawnAt);
            drawnAt = now;
            if (Scene.RenderTime is double time)
            {
                drawn.Add(new Drawn(now, time, Scene.Find(Id)?.Pose));
            }
        }
    }
}
