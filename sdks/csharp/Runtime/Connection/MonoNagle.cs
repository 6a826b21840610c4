#nullable enable

using System.Net.Security;
using System.Net.Sockets;
using System.Net.WebSockets;
using System.Reflection;

namespace Viewcast
{
    /// <summary>
    /// Mono's <see cref="ClientWebSocket"/> leaves Nagle's algorithm on. It shows neither its socket nor the headers
    /// that a game has set, so only its private fields can mend that.
    /// </summary>
    internal static class MonoNagle
    {
        private const BindingFlags Private = BindingFlags.Instance | BindingFlags.NonPublic;

        /// <summary>Does nothing on a runtime that has other fields.</summary>
        public static void TurnOff(ClientWebSocket connected)
        {
            object? stream = Field(Field(Field(connected, "_innerWebSocket"), "_webSocket"), "_stream");
            if (stream is SslStream)
            {
                stream = typeof(AuthenticatedStream).GetField("_InnerStream", Private)?.GetValue(stream);
            }
            if (Field(stream, "_streamSocket") is Socket socket)
            {
                socket.NoDelay = true;
            }
        }

        private static object? Field(object? owner, string name) =>
            owner?.GetType().GetField(name, Private)?.GetValue(owner);
    }
}
