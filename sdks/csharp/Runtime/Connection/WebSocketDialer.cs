#nullable enable

using System;
using System.IO;
using System.Net;
using System.Net.Security;
using System.Net.Sockets;
using System.Net.WebSockets;
using System.Security.Cryptography;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Viewcast
{
    /// <summary>
    /// Opens a WebSocket step by step: TCP, a proxy's tunnel, TLS and the upgrade. Mono's <see cref="ClientWebSocket"/>
    /// cannot do this for a game, as it leaves Nagle's algorithm on, and takes no proxy and no certificate check.
    /// </summary>
    internal sealed class WebSocketDialer
    {
        private const int BufferBytes = 4096;
        /// <summary>How long an address may take while others remain, since a broken route never answers.</summary>
        private const int AddressMillis = 2000;
        /// <summary>RFC 6455 has the server hash this with the client's key.</summary>
        private const string AcceptSuffix = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

        private readonly Uri? proxy;
        private readonly RemoteCertificateValidationCallback? validateCertificate;

        public WebSocketDialer(Uri? proxy, RemoteCertificateValidationCallback? validateCertificate)
        {
            this.proxy = proxy;
            this.validateCertificate = validateCertificate;
        }

        public async Task<WebSocket> DialAsync(Uri url, CancellationToken cancellation)
        {
            if (proxy != null && proxy.Scheme != "http")
            {
                throw new NotSupportedException("the proxy's address must be http://HOST:PORT");
            }
            Uri peer = proxy ?? url;
            IPAddress[] addresses = await Dns.GetHostAddressesAsync(peer.IdnHost).ConfigureAwait(false);
            Stream stream = await ConnectAsync(peer, addresses, cancellation).ConfigureAwait(false);
            try
            {
                // Closing the socket is the one way to end a handshake that every runtime has.
                using CancellationTokenRegistration closing = cancellation.Register(stream.Dispose);
                if (proxy != null)
                {
                    await TunnelAsync(stream, url, Uri.UnescapeDataString(proxy.UserInfo)).ConfigureAwait(false);
                }
                if (url.Scheme == "wss")
                {
                    var tls = new SslStream(stream, false, validateCertificate);
                    stream = tls;
                    await tls.AuthenticateAsClientAsync(url.IdnHost).ConfigureAwait(false);
                }
                await UpgradeAsync(stream, url).ConfigureAwait(false);
                // This is netstandard2.0's form of WebSocket.CreateFromStream.
                return WebSocket.CreateClientWebSocket(
                    stream, null, BufferBytes, BufferBytes, keepAliveInterval: TimeSpan.Zero, useZeroMaskingKey: false,
                    WebSocket.CreateClientBuffer(BufferBytes, BufferBytes));
            }
            catch
            {
                stream.Dispose();
                throw;
            }
        }

        /// <summary>Tries each of the host's addresses, as Mono's <see cref="TcpClient"/> leaves out IPv6.</summary>
        public static async Task<Stream> ConnectAsync(Uri url, IPAddress[] addresses, CancellationToken cancellation)
        {
            var failure = new SocketException((int)SocketError.HostNotFound);
            for (int index = 0; index < addresses.Length; index++)
            {
                cancellation.ThrowIfCancellationRequested();
                IPAddress address = addresses[index];
                using var attempt = CancellationTokenSource.CreateLinkedTokenSource(cancellation);
                attempt.CancelAfter(index < addresses.Length - 1 ? AddressMillis : Timeout.Infinite);
                Socket? socket = null;
                try
                {
                    socket = new Socket(address.AddressFamily, SocketType.Stream, ProtocolType.Tcp) { NoDelay = true };
                    using (attempt.Token.Register(socket.Dispose))
                    {
                        await socket.ConnectAsync(address, url.Port).ConfigureAwait(false);
                    }
                    return new NetworkStream(socket, ownsSocket: true);
                }
                catch (Exception error) when (error is SocketException || attempt.IsCancellationRequested)
                {
                    socket?.Dispose();
                    failure = error as SocketException ?? failure;
                }
            }
            throw new IOException($"cannot connect to {HostAndPort(url)}", failure);
        }

        private static async Task TunnelAsync(Stream stream, Uri url, string login)
        {
            string request = $"CONNECT {HostAndPort(url)} HTTP/1.1\r\nHost: {HostAndPort(url)}\r\n";
            if (login.Length > 0)
            {
                request += $"Proxy-Authorization: Basic {Convert.ToBase64String(Encoding.UTF8.GetBytes(login))}\r\n";
            }
            HttpResponse response = await HttpResponse.RequestAsync(stream, request).ConfigureAwait(false);
            if (response.Status / 100 != 2)
            {
                throw new IOException($"the proxy answered HTTP {response.Status}");
            }
        }

        private static async Task UpgradeAsync(Stream stream, Uri url)
        {
            string key = Convert.ToBase64String(Guid.NewGuid().ToByteArray());
            string request = $"GET {url.PathAndQuery} HTTP/1.1\r\n"
                + $"Host: {(url.IsDefaultPort ? Host(url) : HostAndPort(url))}\r\n"
                + "Connection: Upgrade\r\nUpgrade: websocket\r\n"
                + $"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {key}\r\n";
            HttpResponse response = await HttpResponse.RequestAsync(stream, request).ConfigureAwait(false);
            if (response.Status != 101)
            {
                string hint = response.Status == 426 ? "the port speaks TLS, so use wss://" : "is it a client port?";
                throw new IOException($"the server answered HTTP {response.Status}; {hint}");
            }
#pragma warning disable CA5350 // The handshake prescribes SHA-1, and no secret rests on it.
            using var sha1 = SHA1.Create();
#pragma warning restore CA5350
            string accept = Convert.ToBase64String(sha1.ComputeHash(Encoding.ASCII.GetBytes(key + AcceptSuffix)));
            if (response.Header("Sec-WebSocket-Accept") != accept)
            {
                throw new IOException("the server's Sec-WebSocket-Accept does not match the request");
            }
        }

        private static string Host(Uri url) => url.HostNameType == UriHostNameType.IPv6 ? url.Host : url.IdnHost;

        private static string HostAndPort(Uri url) => $"{Host(url)}:{url.Port}";
    }
}
