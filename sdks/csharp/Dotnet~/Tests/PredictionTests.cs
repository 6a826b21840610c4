namespace Viewcast.Tests;

internal static class PredictionTests
{
    private static readonly (double Turn, double Distance) Forwards = (0, 0.1);

    private static double Offset(Predictor<Walker, (double, double)> predictor) =>
        (predictor.Pose().Position - new Vector3d(predictor.State.X, 0, predictor.State.Z)).Length;

    /// <summary>Pushes the server's walker aside at each ack, at 30 Hz. Returns the offset before each ack.</summary>
    private static (List<double> Offsets, long Snaps) Pushed(int acks, Func<int, double> push, int framesPerAck = 2)
    {
        var predictor = Walker.Predictor(30);
        Walker server = default;
        var offsets = new List<double>();
        for (int ack = 1; ack <= acks; ack++)
        {
            predictor.Predict((ulong)ack, Forwards);
            server = Walker.Step(server, Forwards) with { X = server.X + push(ack) };
            Vector3d before = predictor.Pose().Position;
            if (predictor.Reconcile((ulong)ack, server) != Corrected.Snapped)
            {
                Near((predictor.Pose().Position - before).Length, 0, 1e-9, "the jump at an ack");
            }
            for (int frame = 0; frame < framesPerAck; frame++)
            {
                predictor.Advance(1.0 / 30 / framesPerAck);
            }
            offsets.Add(Offset(predictor));
        }
        return (offsets, predictor.Snaps);
    }

    public static void FiveCentimetresOfErrorOnEveryAckNeverSnaps()
    {
        (List<double> offsets, long snaps) = Pushed(900, _ => 0.05);
        Equal(snaps, 0);
        Between(offsets.Max(), 0.02, 0.25);
    }

    public static void AnErrorThatKeepsGrowingSnapsWithinTheBudget()
    {
        // The budget of 0.15 s ends during the fifth ack, long before the offset reaches the snap distance.
        (List<double> offsets, long snaps) = Pushed(5, ack => 0.3 + 0.03 * ack);
        Equal((snaps, offsets[^1]), (1, 0));
        Between(offsets.Max(), 0.5, 1.5);
    }

    public static void AnErrorOfTenUnitsSnapsAtOnce()
    {
        var predictor = Walker.Predictor(30);
        Equal(predictor.Reconcile(0, new Walker(10, 0, 0)), Corrected.Snapped);
        Equal((predictor.Pose(0).Position.X, predictor.Snaps), (10, 1));
    }

    public static void CorrectionIsAlikeAt30And60And240FramesASecond()
    {
        static double Push(int ack) => ack % 50 < 8 ? 0.4 : Math.Sin(ack * 7.0) * (ack % 3) * 0.1;
        (List<double> slowest, long snaps) = Pushed(300, Push, 1);
        Require(snaps > 0 && slowest.Any(offset => offset > 0.1));
        foreach (int framesPerAck in new[] { 2, 8 })
        {
            (List<double> offsets, long theirSnaps) = Pushed(300, Push, framesPerAck);
            Equal(theirSnaps, snaps);
            Near(offsets.Zip(slowest, (a, b) => Math.Abs(a - b)).Max(), 0, 1e-9);
        }
    }

    public static void NoInputIsDroppedOrReplayedTwiceWithTicksFarAheadAndAReconnection()
    {
        using var fixture = new ClientFixture();
        var predictor = new Predictor<string, char>("", (state, input) => state + input, _ => default, new(20));
        fixture.Client.Connected += _ => predictor.Restart();
        fixture.Client.Scene.InputAcked += ack => predictor.Reconcile(ack.Sequence, Text(ack.State));
        void Press(string keys) =>
            Array.ForEach(keys.ToCharArray(), key => predictor.Predict(fixture.Client.SendInput([1])!.Value, key));
        void Ack(ulong frame, ulong input, byte[] state)
        {
            fixture.Receive(Wire.Frame(frame, 1_000_000 + frame, frame * 50_000).InputAck(input, state));
            fixture.Update();
        }

        fixture.Connect();
        Press("abcde");
        Ack(1, 2, "AB"u8.ToArray());
        Equal(predictor.State, "ABcde");
        Ack(2, 1, "A"u8.ToArray());
        Equal(predictor.State, "ABcde");

        fixture.EndWith(Wire.Close(DisconnectReason.ShuttingDown, 1));
        fixture.Connect();
        Press("xyz");
        Ack(1, 1, "ABCDX"u8.ToArray());
        Equal((predictor.State, predictor.Unacknowledged), ("ABCDXyz", 2));
    }

    public static void AStateThatIsNotANumberDoesNotOutlastTheNextAck()
    {
        var predictor = Walker.Predictor(30);
        predictor.Reconcile(0, new Walker(double.NaN, 0, double.NaN));
        predictor.Advance(double.NaN);
        predictor.Reconcile(0, new Walker(1, 0, 0));
        Equal(predictor.Pose(0.5).ToString(), "(1, 0, 0) turned (0, 0, 0, 1)");
    }

    public static void UnacknowledgedInputsAreBounded()
    {
        var predictor = Walker.Predictor(30);
        for (ulong sequence = 1; sequence <= 5000; sequence++)
        {
            predictor.Predict(sequence, Forwards);
        }
        Equal((predictor.Unacknowledged, predictor.Reconcile(10, default)), (1024, Corrected.Nothing));
        Near(predictor.State.Z, 500, 1e-6);
    }
}
