namespace Viewcast.Tests;

/// <summary>Measures what the default socket allocates, in a process where nothing else does.</summary>
internal sealed class SocketMeter : IRelaySocket, IRelaySocketListener
{
    public const string Flag = "--measure-socket";
    private const int Messages = 60;

    private readonly DotnetSocket socket = new();
    /// <summary>What the whole process had allocated at each message.</summary>
    private readonly long[] totals = new long[Messages];
    private IRelaySocketListener listener = null!;
    private volatile int messages;

    public int UnsentBytes => socket.UnsentBytes;

    /// <summary>
    /// Prints the bytes from one message to the next, and those of a send. Medians leave out the warming up.
    /// </summary>
    public static void Run(string url, string token)
    {
        var meter = new SocketMeter();
        using var client = new Client(url, token, new ClientOptions { CreateSocket = () => meter });
        byte[] input = new byte[8];
        var sends = new List<long>(10_000);
        for (; meter.messages < Messages || sends.Count < Messages; Thread.Sleep(16))
        {
            client.Update(0.016);
            long before = GC.GetAllocatedBytesForCurrentThread();
            if (client.SendInput(input) != null)
            {
                sends.Add(GC.GetAllocatedBytesForCurrentThread() - before);
            }
        }
        Console.WriteLine($"{Median([.. meter.totals.Zip(meter.totals.Skip(1), (a, b) => b - a)])} {Median(sends)}");

        static long Median(List<long> values) => values.Order().ElementAt(values.Count / 2);
    }

    public void Connect(Uri url, IRelaySocketListener listener)
    {
        this.listener = listener;
        socket.Connect(url, this);
    }

    public void OnMessage(ArraySegment<byte> message)
    {
        if (messages < Messages)
        {
            totals[messages] = GC.GetTotalAllocatedBytes(precise: true);
            messages++;
        }
        listener.OnMessage(message);
    }

    public void Send(ArraySegment<byte> message) => socket.Send(message);

    public void Dispose() => socket.Dispose();

    public void OnOpen() => listener.OnOpen();

    public void OnClosed(string detail) => listener.OnClosed(detail);

    public void OnTimer() => listener.OnTimer();
}
