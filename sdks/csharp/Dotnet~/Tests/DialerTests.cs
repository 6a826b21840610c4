using System.Net;
using System.Net.Sockets;
using System.Text;

namespace Viewcast.Tests;

/// <summary>The SDK's own handshake, which Mono and <see cref="DotnetSocket.Create"/> use.</summary>
internal static class DialerTests
{
    private static Client Dialling(string url, Uri? proxy = null) =>
        new(url, "t", new ClientOptions { CreateSocket = () => DotnetSocket.Create(proxy) });

    private static string FirstFailure(Client client)
    {
        List<Disconnection> ends = Notices.Disconnections(client);
        Until(() => ends.Count > 0, client.Update);
        Require(ends[0] is { Reason: DisconnectReason.Network, RetryIn: > 0 });
        return ends[0].Detail;
    }

    /// <summary>Updates the client until it has dialled, and reads its request.</summary>
    private static StreamReader Accept(TcpListener listener, Client client, out List<string> request)
    {
        Until(listener.Pending, client.Update);
        var reader = new StreamReader(listener.AcceptTcpClient().GetStream());
        request = [];
        while (reader.ReadLine() is { Length: > 0 } line)
        {
            request.Add(line);
        }
        return reader;
    }

    public static void AnAnswerThatIsNoUpgradeIsNamed()
    {
        (string Answer, string Fault)[] cases =
        [
            ("", "closed before the end"),
            ("\n\n", "not HTTP"),
            ("SSH-2.0 101\r\n\r\n", "not HTTP"),
            ("HTTP/1.1 404 Not Found\r\n\r\n", "HTTP 404"),
            ("HTTP/1.1 307 Temporary Redirect\r\nLocation: /other\r\n\r\n", "HTTP 307"),
            ("HTTP/1.1 426 Upgrade Required\r\n\r\n", "use wss://"),
            ("HTTP/1.1 101 OK\r\n\r\n", "Sec-WebSocket-Accept"),
            ("HTTP/1.1 101 OK\r\nSec-WebSocket-Accept: other\r\n\r\n", "Sec-WebSocket-Accept"),
            ("HTTP/1.1 101 OK\r\nX: " + new string('x', 16 << 10), "over 16 KiB"),
        ];
        foreach ((string answer, string fault) in cases)
        {
            using var listener = new TcpListener(IPAddress.Loopback, 0);
            listener.Start();
            using Client client = Dialling($"ws://{listener.LocalEndpoint}/eu?a=1");
            using (StreamReader peer = Accept(listener, client, out List<string> request))
            {
                Same(request[..2], ["GET /eu?a=1 HTTP/1.1", $"Host: {listener.LocalEndpoint}"]);
                peer.BaseStream.Write(Encoding.ASCII.GetBytes(answer));
            }
            Mentions(FirstFailure(client), fault);
        }
    }

    public static void DisposingEndsAHandshakeThatHangs()
    {
        using var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        Client client = Dialling($"ws://{listener.LocalEndpoint}");
        using StreamReader peer = Accept(listener, client, out _);
        client.Dispose();
        Task<string> rest = peer.ReadToEndAsync();
        Until(() => rest.IsCompleted);
    }

    public static void AnAddressThatNeverAnswersGivesWayToTheNext()
    {
        // Linux drops the handshakes of a listener whose backlog is full.
        using var silent = new TcpListener(IPAddress.Loopback, 0);
        silent.Start(backlog: 0);
        int port = ((IPEndPoint)silent.LocalEndpoint).Port;
        using var filler = new TcpClient("127.0.0.1", port);
        Until(silent.Pending);
        var second = IPAddress.Parse("127.0.0.2");
        using var listener = new TcpListener(second, port);
        listener.Start();

        using var deadline = new CancellationTokenSource(Deadline);
        var url = new Uri($"ws://relay.test:{port}");
        using Stream stream = WebSocketDialer.ConnectAsync(url, [IPAddress.Loopback, second], deadline.Token).Result;
        Until(listener.Pending);
    }

    public static void AProxyIsUsedAndNeverBypassed()
    {
        using var peer = new ScriptedPeer();
        string url = $"ws://{peer.Address}";
        using var refusing = new TunnelProxy($"{peer.Address}");
        using Client anonymous = Dialling(url, new Uri($"http://{refusing.Url.Authority}"));
        Mentions(FirstFailure(anonymous), "the proxy answered HTTP 407");
        using Client socks = Dialling(url, new Uri($"socks5://{refusing.Url.Authority}"));
        Mentions(FirstFailure(socks), "must be http://");
        Require(!peer.WasDialled);

        using var proxy = new TunnelProxy($"{peer.Address}");
        using Client client = Dialling(url, proxy.Url);
        peer.Greet(client);
        Require(proxy.HasTunnelled);
    }
}
