#nullable enable

using System;
using System.Collections.Generic;
using System.IO;
using System.Net.Security;
using System.Net.WebSockets;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

namespace Viewcast
{
    /// <summary>The default socket, on <see cref="WebSocket"/>. It needs threads, which WebGL lacks.</summary>
    public sealed class DotnetSocket : IRelaySocket
    {
        private const int MaxMessageBytes = 16 << 20;
        private const int TimerMillis = 40;
        /// <summary>How long the last inputs and the closing handshake may take.</summary>
        private const int LingerMillis = 1000;

        private static readonly bool IsMono =
            !RuntimeInformation.FrameworkDescription.StartsWith(".NET", StringComparison.Ordinal);

        private readonly Action<ClientWebSocketOptions>? configure;
        /// <summary>Without one, <see cref="ClientWebSocket"/> makes the connection.</summary>
        private readonly WebSocketDialer? dialer;
        private readonly CancellationTokenSource abort = new();

        private readonly object gate = new();
        private readonly ByteQueue unsent = new();
        private readonly Queue<int> unsentLengths = new();
        /// <summary>The message that is being sent. Only the running send loop touches it.</summary>
        private ArraySegment<byte> outgoing;
        /// <summary>This is null until the socket is open.</summary>
        private WebSocket? socket;
        private bool started, sending, closing;

        /// <param name="configure">
        /// Sets the options of a <see cref="ClientWebSocket"/>, before connecting. In Unity that class ignores a proxy
        /// and a certificate callback, so use <see cref="Create"/> for those.
        /// </param>
        public DotnetSocket(Action<ClientWebSocketOptions>? configure = null)
        {
            this.configure = configure;
            // .NET's own class already sends without delay, and follows the system's proxy settings.
            dialer = IsMono && configure == null ? new WebSocketDialer(null, null) : null;
        }

        private DotnetSocket(WebSocketDialer dialer) => this.dialer = dialer;

        /// <summary>Makes a socket with a proxy or a certificate check, in Unity as on .NET.</summary>
        /// <param name="proxy"><c>http://[USER:PASSWORD@]HOST:PORT</c>, or null to connect directly.</param>
        /// <param name="validateCertificate">Judges the relay's certificate, in place of the system.</param>
        public static DotnetSocket Create(
            Uri? proxy = null, RemoteCertificateValidationCallback? validateCertificate = null) =>
            new(new WebSocketDialer(proxy, validateCertificate));

        /// <inheritdoc/>
        public int UnsentBytes
        {
            get
            {
                lock (gate)
                {
                    return unsent.Length;
                }
            }
        }

        /// <inheritdoc/>
        public void Connect(Uri url, IRelaySocketListener listener)
        {
            Func<Uri, CancellationToken, Task<WebSocket>> dial = dialer != null ? dialer.DialAsync : RuntimeDial();
            started = true;
            // This runs on the thread pool, because finding a proxy or an address can block.
            _ = Task.Run(() => RunAsync(dial, url, listener));
        }

        /// <inheritdoc/>
        public void Send(ArraySegment<byte> message)
        {
            lock (gate)
            {
                if (closing)
                {
                    return;
                }
                unsent.Push(message);
                unsentLengths.Enqueue(message.Count);
            }
            StartSending();
        }

        /// <inheritdoc/>
        public void Dispose()
        {
            lock (gate)
            {
                if (closing)
                {
                    return;
                }
                closing = true;
                if (!started)
                {
                    Release();
                    return;
                }
                abort.CancelAfter(socket?.State == WebSocketState.Open ? LingerMillis : 0);
            }
            StartSending();
        }

        /// <summary>Runs the game's callback at once, so that it is on the game's thread.</summary>
        private Func<Uri, CancellationToken, Task<WebSocket>> RuntimeDial()
        {
            var client = new ClientWebSocket();
            client.Options.KeepAliveInterval = TimeSpan.Zero; // The protocol has its own heartbeat.
            configure?.Invoke(client.Options);
            return async (url, cancellation) =>
            {
                // A failure disposes of the socket.
                await client.ConnectAsync(url, cancellation).ConfigureAwait(false);
                if (IsMono)
                {
                    MonoNagle.TurnOff(client);
                }
                return client;
            };
        }

        private async Task RunAsync(
            Func<Uri, CancellationToken, Task<WebSocket>> dial, Uri url, IRelaySocketListener listener)
        {
            string cause = "the relay ended the connection without a reason";
            try
            {
                WebSocket open = await dial(url, abort.Token).ConfigureAwait(false);
                lock (gate)
                {
                    socket = open;
                }
                // The token is registered once, because passing it to each receive would allocate each time.
                using CancellationTokenRegistration aborting = abort.Token.Register(open.Abort);
                using var timer = new Timer(_ => listener.OnTimer(), null, TimerMillis, TimerMillis);
                listener.OnOpen();
                await ReceiveAsync(open, listener).ConfigureAwait(false);
            }
            catch (Exception error)
            {
                Exception root = error.GetBaseException();
                cause = root == error ? error.Message : $"{error.Message}: {root.Message}";
            }
            lock (gate)
            {
                closing = true;
            }
            Release();
            listener.OnClosed(cause);
        }

        private static async Task ReceiveAsync(WebSocket socket, IRelaySocketListener listener)
        {
            byte[] bytes = new byte[4096];
            int length = 0;
            while (true)
            {
                ByteArrays.Reserve(ref bytes, length + 1);
                var room = new ArraySegment<byte>(bytes, length, bytes.Length - length);
                WebSocketReceiveResult part = await socket.ReceiveAsync(room, default).ConfigureAwait(false);
                if (part.MessageType == WebSocketMessageType.Close)
                {
                    return;
                }
                if (part.MessageType == WebSocketMessageType.Text)
                {
                    throw new InvalidDataException("the relay sent a text message");
                }
                length += part.Count;
                if (length > (part.EndOfMessage ? MaxMessageBytes : MaxMessageBytes - 1))
                {
                    throw new InvalidDataException("the relay sent a message of over 16 MiB");
                }
                if (part.EndOfMessage)
                {
                    listener.OnMessage(new ArraySegment<byte>(bytes, 0, length));
                    length = 0;
                }
            }
        }

        /// <summary>Starts the send loop unless it is running, as a socket takes one send at a time.</summary>
        private void StartSending()
        {
            lock (gate)
            {
                if (sending || socket == null)
                {
                    return;
                }
                sending = true;
            }
            _ = SendAsync(socket);
        }

        /// <summary>Runs on the caller's thread, and allocates no task, for as long as the network keeps up.</summary>
        private async Task SendAsync(WebSocket open)
        {
            try
            {
                bool close;
                while (TakeOutgoing(out close))
                {
                    await open.SendAsync(outgoing, WebSocketMessageType.Binary, true, default).ConfigureAwait(false);
                }
                if (close)
                {
                    await open.CloseOutputAsync(WebSocketCloseStatus.NormalClosure, "", default).ConfigureAwait(false);
                }
            }
            catch (Exception)
            {
                // The receiving side fails too and reports it, after any close message that says why.
            }
        }

        private bool TakeOutgoing(out bool close)
        {
            lock (gate)
            {
                close = closing;
                if (unsentLengths.Count == 0)
                {
                    sending = closing;
                    return false;
                }
                outgoing = ByteArrays.Overwrite(outgoing, unsent.Pop(unsentLengths.Dequeue()));
                return true;
            }
        }

        private void Release()
        {
            socket?.Dispose();
            abort.Dispose();
        }
    }
}
