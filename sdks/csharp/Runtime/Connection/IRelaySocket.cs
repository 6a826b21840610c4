#nullable enable

using System;

namespace Viewcast
{
    /// <summary>
    /// One attempt's WebSocket. An implementation needs no threads and no timers. No member may block, and a
    /// client calls <see cref="Send"/> one at a time, also from inside the listener's methods.
    /// Disposing sends what still waits, if it can, and closes the socket.
    /// </summary>
    public interface IRelaySocket : IDisposable
    {
        /// <summary>How much has been given to <see cref="Send"/> and not yet to the network.</summary>
        int UnsentBytes { get; }

        /// <summary>Starts to connect. The client calls this once.</summary>
        void Connect(Uri url, IRelaySocketListener listener);

        /// <summary>Sends one binary message. Copy it if it has to wait: the array is used again.</summary>
        void Send(ArraySegment<byte> message);
    }

    /// <summary>
    /// What a socket tells its client. Call it from any thread as things happen, without waiting for the game's
    /// next frame, and without holding a lock that the socket's own members take. Only the SDK implements it,
    /// and later versions may add methods.
    /// </summary>
    public interface IRelaySocketListener
    {
        /// <summary>The socket is ready to send.</summary>
        void OnOpen();

        /// <summary>One whole binary message arrived. The listener copies what it keeps.</summary>
        void OnMessage(ArraySegment<byte> message);

        /// <summary>The socket could not connect, or has ended. The detail is a sentence for a person.</summary>
        void OnClosed(string detail);

        /// <summary>
        /// Call this about every 40 ms if the platform has timers. Otherwise acks and pings are sent only when a
        /// message arrives and in <see cref="Client.Update"/>.
        /// </summary>
        void OnTimer();
    }
}
