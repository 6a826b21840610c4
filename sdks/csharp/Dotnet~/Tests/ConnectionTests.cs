namespace Viewcast.Tests;

internal static class ConnectionTests
{
    private static Wire Frame(ulong number) => Wire.Frame(number, number, number * 50_000);

    public static void EveryFrameIsAcknowledgedWithin200MsWithoutUpdatesOrTimers()
    {
        foreach (double rate in new[] { 1, 5, 8, 20, 128 })
        {
            using Rig rig = new Rig().Connect(rate);
            ulong acked = 0;
            for (ulong frame = 1; frame < 128; frame++)
            {
                rig.Now += 1 / rate;
                rig.Receive(Frame(frame));
                acked = Convert.ToUInt64(rig.Socket.Acks.Last()[2..], 16);
                Between((frame - acked) / rate, 0, 0.2, "how long the oldest frame waits for the next to come");
            }
            Between(rig.Socket.Acks.Count(), 1, 1 + 7 * 128 / rate);
        }
    }

    public static void TheLastFrameIsAcknowledgedByTheTimerOrByAnUpdate()
    {
        foreach (bool byTimer in new[] { true, false })
        {
            using Rig rig = new Rig().Connect();
            rig.Receive(Frame(1));
            rig.Receive(Frame(2));
            Same(rig.Socket.Acks, ["1201"]);
            rig.Now += 0.17;
            (byTimer ? rig.Socket.Listener.OnTimer : new Action(() => rig.Update()))();
            Same(rig.Socket.Acks, ["1201", "1202"]);
        }
    }

    public static void FourKibibytesAreAcknowledgedAtOnce()
    {
        using Rig rig = new Rig().Connect();
        for (ulong frame = 1; frame <= 5; frame++)
        {
            rig.Receive(Frame(frame).Message(1, new string('x', 2100)));
        }
        Same(rig.Socket.Acks, ["1201", "1203", "1205"]);
    }

    public static void ABacklogStopsAcksAndThenEndsTheConnection()
    {
        using Rig rig = new Rig().Connect();
        string mebibyte = new('x', (1 << 20) - 100);
        for (ulong frame = 1; frame <= 9; frame++)
        {
            rig.Receive(Frame(frame).Message(1, mebibyte));
        }
        Equal(rig.Socket.Acks.Last(), "1208");
        rig.Update();
        Equal(rig.Socket.Acks.Last(), "1209");
        for (ulong frame = 10; frame <= 42; frame++)
        {
            Require(!rig.Socket.Disposed);
            rig.Receive(Frame(frame).Message(1, mebibyte));
        }
        rig.Update();
        Mentions(rig.Ends.Single().Detail, "over 32 MiB of frames are waiting");
    }

    public static void TheRoundTripIsAMovingAverageOfPongs()
    {
        using Rig rig = new Rig().Connect();
        Same(rig.Socket.Pings, ["1401"]);
        rig.Now += 0.08;
        rig.Receive(Wire.Pong(1));
        rig.Update(0.93);
        Near(rig.Client.Stats.RoundTrip!.Value, 0.08, 1e-9);
        rig.Now += 0.16;
        rig.Receive(Wire.Pong(2));
        rig.Now += 0.5;
        rig.Receive(Wire.Pong(2));
        rig.Receive(Wire.Pong(77));
        rig.Update();
        Near(rig.Client.Stats.RoundTrip!.Value, 0.09, 1e-9);
    }

    public static void APongThatSpansASuspensionStaysOutOfTheRoundTrip()
    {
        using Rig rig = new Rig().Connect();
        rig.Now += 10;
        rig.Receive(Wire.Pong(1));
        rig.Update();
        Equal(rig.Client.Stats.RoundTrip, null);
        rig.Now += 9.9;
        rig.Receive(Wire.Pong(2));
        rig.Update();
        Near(rig.Client.Stats.RoundTrip!.Value, 9.9, 1e-9);
    }

    public static void TenUnansweredPingsEndTheConnectionButASuspensionDoesNot()
    {
        using Rig rig = new Rig().Connect();
        rig.Update(100);
        rig.Receive(Frame(1));
        rig.Play(10.5);
        Equal(rig.Ends.Count, 0);
        rig.Play(1);
        Equal((rig.Ends.Single().Reason, rig.Sockets[0].Pings.Count()), (DisconnectReason.Timeout, 12));
    }

    public static void BytesPerSecondAreThoseOfTheLastWholeSecond()
    {
        using Rig rig = new Rig().Connect();
        rig.Update(1.5);
        byte[] frame = Frame(1).Message(1, "hello").ToArray();
        rig.Receive(frame);
        rig.Update(1);
        Equal(rig.Client.Stats.BytesPerSecond, frame.Length);
        rig.Update(1);
        Equal(rig.Client.Stats.BytesPerSecond, 0);
    }

    public static void AnInputCarriesTheRenderTimeOnceThereIsOne()
    {
        using Rig rig = new Rig().Connect();
        rig.Client.SendInput(new ArraySegment<byte>([0, 0x77, 0], 1, 1));
        rig.Receive(Frame(20));
        Same(rig.Socket.Inputs, ["1301000177"]);

        using Rig playing = new Rig().Connect();
        for (ulong frame = 1; frame <= 20; frame++)
        {
            playing.Receive(Frame(frame));
            playing.Play(0.05);
        }
        playing.Client.SendInput([]);
        ulong micros = playing.Client.Scene.RenderTimeMicros!.Value;
        Between(micros, 800_000, 1_000_000);
        Same(playing.Socket.Inputs, [Hex(new Wire().Put(0x13, 1, micros + 1, 0))]);
    }

    public static void UnsentInputsAreBoundedAndARefusedOneTakesNoSequence()
    {
        using Rig rig = new Rig().Connect();
        rig.Socket.Blocked = true;
        ulong last = 0;
        for (int input = 0; input < 1000; input++)
        {
            last = rig.Client.SendInput(new byte[1024]) ?? last;
        }
        Between(rig.Socket.UnsentBytes, 250 << 10, 257 << 10);
        rig.Socket.UnsentBytes = 0;
        Equal(rig.Client.SendInput([1]), last + 1);
    }

    public static void HandlersRunOnTheThreadThatCallsUpdate()
    {
        using Rig rig = new Rig().Open();
        var threads = new List<int>();
        rig.Client.Connected += _ => threads.Add(Environment.CurrentManagedThreadId);
        rig.Client.Scene.InputAcked += _ => threads.Add(Environment.CurrentManagedThreadId);
        var network = new Thread(() =>
        {
            rig.Receive(Wire.Welcome());
            rig.Receive(Frame(1).InputAck(1, []));
        });
        network.Start();
        network.Join();
        Equal(threads.Count, 0);
        rig.Update();
        Same(threads, [Environment.CurrentManagedThreadId, Environment.CurrentManagedThreadId]);
    }

    public static void AHandlerThatThrowsLosesNothingAfterIt()
    {
        using Rig rig = new Rig().Connect();
        Notices.Record(rig.Client.Scene, rig.Log);
        rig.Client.Scene.Entered += _ => rig.Client.Update(0);
        rig.Receive(Frame(1).Enter(0, 10).Event(0, 1, "a").Message(2, "b"));
        Mentions(Throws<InvalidOperationException>(() => rig.Play(1)).Message, "from a handler");
        rig.Play(1);
        Same(rig.Log, ["connected", "enter 10", "event 10 1 a", "message 2 b"]);
    }
}
