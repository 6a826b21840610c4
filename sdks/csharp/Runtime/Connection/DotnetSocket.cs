#nullable enable

using System;
using System.Collections.Generic;
using System.IO;
using System.Net.WebSockets;
using System.Threading;
using System.Threading.Tasks;

namespace Viewcast
{
    /// <summary>The default socket, on <see cref="ClientWebSocket"/>. It needs threads, which WebGL lacks.</summary>
    public sealed class DotnetSocket : IRelaySocket
    {
        private const int MaxMessageBytes = 16 << 20;
        private const int TimerMillis = 40;
        /// <summary>How long the last inputs and the closing handshake may take.</summary>
        private const int LingerMillis = 1000;

        private readonly Action<ClientWebSocketOptions>? configure;
        private readonly ClientWebSocket socket = new();
        private readonly CancellationTokenSource abort = new();

        private readonly object gate = new();
        private readonly ByteQueue unsent = new();
        private readonly Queue<int> unsentLengths = new();
        /// <summary>The message that is being sent. Only the running send loop touches it.</summary>
        private ArraySegment<byte> outgoing;
        private bool started, sending, closing;

        /// <param name="configure">Sets a proxy, certificates or the like, before connecting.</param>
        public DotnetSocket(Action<ClientWebSocketOptions>? configure = null) => this.configure = configure;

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
            socket.Options.KeepAliveInterval = TimeSpan.Zero; // The protocol has its own heartbeat.
            configure?.Invoke(socket.Options);
            started = true;
            // This runs on the thread pool, because finding a proxy or an address can block.
            _ = Task.Run(() => RunAsync(url, listener));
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
                abort.CancelAfter(socket.State == WebSocketState.Open ? LingerMillis : 0);
            }
            StartSending();
        }

        private async Task RunAsync(Uri url, IRelaySocketListener listener)
        {
            string cause = "the relay ended the connection without a reason";
            try
            {
                // The token is registered once, because passing it to each receive would allocate each time.
                using CancellationTokenRegistration aborting = abort.Token.Register(socket.Abort);
                await socket.ConnectAsync(url, abort.Token).ConfigureAwait(false);
                using var timer = new Timer(_ => listener.OnTimer(), null, TimerMillis, TimerMillis);
                listener.OnOpen();
                await ReceiveAsync(listener).ConfigureAwait(false);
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

        private async Task ReceiveAsync(IRelaySocketListener listener)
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
                if (sending)
                {
                    return;
                }
                sending = true;
            }
            _ = SendAsync();
        }

        /// <summary>Runs on the caller's thread, and allocates no task, for as long as the network keeps up.</summary>
        private async Task SendAsync()
        {
            try
            {
                bool close;
                while (TakeOutgoing(out close))
                {
                    await socket.SendAsync(outgoing, WebSocketMessageType.Binary, true, default).ConfigureAwait(false);
                }
                if (close)
                {
                    await socket.CloseOutputAsync(WebSocketCloseStatus.NormalClosure, "", default)
                        .ConfigureAwait(false);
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
            socket.Dispose();
            abort.Dispose();
        }
    }
}
