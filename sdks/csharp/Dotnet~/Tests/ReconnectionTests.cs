namespace Viewcast.Tests;

internal static class ReconnectionTests
{
    private const byte Never = 0, AfterDelay = 1, WithFreshToken = 2;

    public static void AUrlWithoutAPathGetsTheWatchPath()
    {
        foreach ((string given, string used) in new[]
        {
            ("ws://127.0.0.1:7401", "ws://127.0.0.1:7401/v1/watch"),
            ("wss://localhost/", "wss://localhost/v1/watch"),
            ("ws://[::1]:9?shard=2", "ws://[::1]:9/v1/watch?shard=2"),
            ("wss://localhost/eu/watch", "wss://localhost/eu/watch"),
        })
        {
            using Rig rig = new Rig(given).Open();
            Equal(rig.Socket.Url.ToString(), used);
        }
    }

    public static void AnUnusableUrlIsFinal()
    {
        string[] urls = ["", "127.0.0.1:7401", "http://localhost", "https://localhost", "ws://", "ws://localhost:99999"];
        foreach (string url in urls)
        {
            using var rig = new Rig(url);
            rig.Play(30);
            Equal((rig.Ends.Single().Reason, rig.Ends[0].RetryIn, rig.Sockets.Count),
                (DisconnectReason.UnusableUrl, null, 0));
        }
    }

    public static void WaitsDoubleUpToTenSecondsAndStartAgainAfterALastingConnection()
    {
        using Rig rig = new Rig().Open();
        var shares = new HashSet<double>();
        foreach (double most in new[] { 0.25, 0.5, 1, 2, 4, 8, 10, 10 })
        {
            rig.Socket.Listener.OnClosed("refused");
            rig.Update();
            (double failedAt, double wait) = (rig.Now, rig.Ends[^1].RetryIn!.Value);
            Between(wait, most / 2, most);
            shares.Add(wait / most);
            rig.Connect();
            Near(rig.Now - failedAt, wait, 0.011);
        }
        Require(shares.Count > 1, "the waits are random");
        rig.Now += 10.5;
        Between(rig.EndWith(Wire.Close(DisconnectReason.Overloaded, AfterDelay, 5000)).RetryIn!.Value, 5.125, 5.25);
    }

    public static void ACloseThatSaysNeverIsFinal()
    {
        using Rig rig = new Rig().Connect();
        Disconnection end = rig.EndWith(Wire.Close(DisconnectReason.Replaced, Never));
        rig.Play(60);
        Equal(end.ToString(), "Replaced: because (final)");
        Equal((end.Reason, rig.Sockets.Count, rig.Ends.Count), (DisconnectReason.Replaced, 1, 1));
    }

    public static void TheNewestReasonIsKnown()
    {
        using Rig rig = new Rig().Connect();
        DisconnectReason newest = Enum.GetValues<DisconnectReason>().Last(reason => reason < DisconnectReason.Network);
        Equal(rig.EndWith(Wire.Close(newest, AfterDelay, 1000)).Reason, newest);
    }

    public static void AnUnknownReasonIsRetriedAsItSays()
    {
        using Rig rig = new Rig().Connect();
        Disconnection end = rig.EndWith(Wire.Close((DisconnectReason)99, AfterDelay, 1000).Raw(1, 2, 3));
        Equal(end.Reason, DisconnectReason.Unknown);
        Between(end.RetryIn!.Value, 1.125, 1.25);
    }

    public static void AFixedTokenThatIsRefusedIsFinal()
    {
        using Rig rig = new Rig().Open();
        Equal(rig.EndWith(Wire.Close(DisconnectReason.BadToken, WithFreshToken)).RetryIn, null);
    }

    public static void TheCallbackIsAskedAgainOnlyForAFreshToken()
    {
        int calls = 0;
        using Rig rig = new Rig(getToken: _ => Task.FromResult($"{++calls}")).Connect();
        rig.EndWith(Wire.Close(DisconnectReason.ShuttingDown, AfterDelay));
        rig.Open().EndWith(Wire.Close(DisconnectReason.BadToken, WithFreshToken));
        rig.Open();
        Same(rig.Sockets.Select(socket => socket.Sent[0]), ["1101000131", "1101000131", "1101000132"]);
    }

    public static void AFailedOrHangingCallbackIsAFailedAttempt()
    {
        var cancellations = new List<CancellationToken>();
        using var rig = new Rig(getToken: cancellation =>
        {
            cancellations.Add(cancellation);
            return cancellations.Count switch
            {
                1 => throw new IOException("no backend"),
                2 => Task.FromException<string>(new IOException("no login")),
                3 => new TaskCompletionSource<string>().Task,
                4 => Task.FromResult<string>(null!),
                _ => Task.FromResult("t"),
            };
        });
        rig.Connect();
        Same(rig.Ends.Select(end => end.Detail), [
            "the token callback failed: no backend",
            "the token callback failed: no login",
            "the token callback took over 10 s",
            "the token callback failed: it returned null",
        ]);
        Require(rig.Ends.All(end => end.Reason == DisconnectReason.TokenUnavailable));
        Require(cancellations[2].IsCancellationRequested);
        Require(rig.Client.IsConnected);
    }

    public static void AWelcomeMustComeWithinTenSeconds()
    {
        using Rig rig = new Rig().Open();
        rig.Play(9.9);
        Equal(rig.Ends.Count, 0);
        rig.Play(0.2);
        Require(rig.Ends.Single() is { Reason: DisconnectReason.Timeout, RetryIn: not null });
        Require(rig.Sockets[0].Disposed);
    }

    public static void ASocketThatThrowsIsAFailedAttempt()
    {
        var options = new ClientOptions { CreateSocket = () => throw new PlatformNotSupportedException("no sockets") };
        using var client = new Client("ws://127.0.0.1:1", "t", options);
        Disconnection? end = null;
        client.Disconnected += cause => end = cause;
        client.Update(0);
        Require(end is { Reason: DisconnectReason.Network, Detail: "no sockets", RetryIn: not null });
    }

    public static void TheSceneStaysWhileDisconnectedAndEmptiesAtTheNextWelcome()
    {
        using Rig rig = new Rig().Connect();
        Notices.Record(rig.Client.Scene, rig.Log);
        rig.Receive(Wire.Frame(1, 1, 50_000).Enter(0, 10).At(0, 1).Enter(1, 11, parent: 0).At(1, 1));
        rig.Play(1);
        Equal(rig.Client.SendInput([1]), 1ul);
        Equal(rig.Client.SendInput([2]), 2ul);
        FakeSocket first = rig.Socket;
        rig.EndWith(Wire.Close(DisconnectReason.ShuttingDown, AfterDelay, 1000));
        rig.Open();
        Equal((rig.Client.SendInput([3]), rig.Client.IsConnected, rig.Client.Scene.Entities.Count), (null, false, 2));

        first.Listener.OnMessage(Wire.Frame(2, 2, 100_000).Message(1, "from a dead socket"));
        rig.Receive(Wire.Welcome());
        rig.Receive(Wire.Frame(1, 1, 50_000).Enter(0, 10).At(0, 5));
        rig.Play(1);
        Same(rig.Log, [
            "connected", "enter 10", "enter 11", "disconnected",
            "connected", "leave 11 OutOfView", "leave 10 OutOfView", "enter 10",
        ]);
        Equal(rig.Client.SendInput([4]), 1ul);
        Equal(rig.Socket.Inputs.Count(), 1);
    }

    public static void AFarewellMessageIsHeardAlthoughTheCloseFollowsAtOnce()
    {
        using Rig rig = new Rig().Connect();
        Notices.Record(rig.Client.Scene, rig.Log);
        rig.Receive(Wire.Frame(1, 1, 50_000).Message(1, "banned"));
        rig.EndWith(Wire.Close(DisconnectReason.ViewerRemoved, Never));
        rig.Play(1);
        Require(rig.Log.Contains("message 1 banned"));
    }

    public static void DisposingInAHandlerEndsEverything()
    {
        using Rig rig = new Rig().Open();
        rig.Client.Connected += _ => rig.Client.Dispose();
        rig.Receive(Wire.Welcome());
        rig.Receive(Wire.Frame(1, 1, 50_000).Enter(0, 10));
        rig.Play(30);
        Equal((rig.Sockets.Count, rig.Socket.Disposed, rig.Client.SendInput([1])), (1, true, null));
        Same(rig.Log, ["connected"]);
    }
}
