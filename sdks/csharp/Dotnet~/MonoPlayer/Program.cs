// A player for MonoTests, which .ci/csharp compiles with Mono's own compiler: URL TOKEN [KEY_FILE:... [PROXY]].
// It prints one line: why it could not connect, or TCP_NODELAY of each of its connections once it has sent an input.
// With --header in place of the keys, it sets a header. With only --decode, it runs the Decoder.
#nullable enable

using System;
using System.Collections.Generic;
using System.IO;
using System.Runtime.InteropServices;
using System.Threading;
using Viewcast;

if (args[0] == "--decode")
{
    Decoder.Run();
    return;
}

Uri? proxy = args.Length > 3 ? new Uri(args[3]) : null;
ClientOptions? options = args.Length < 3 ? null : args[2] == "--header"
    ? new ClientOptions { CreateSocket = () => new DotnetSocket(socket => socket.SetRequestHeader("X-Game", "test")) }
    : PrivateRelay.Options(Array.ConvertAll(args[2].Split(':'), File.ReadAllBytes), proxy);
using var client = new Client(args[0], args[1], options);
Disconnection? end = null;
client.Disconnected += cause => end = cause;
for (; end == null && client.Scene.Avatar == null; Thread.Sleep(10))
{
    client.Update(0.01);
}
client.SendInput(new byte[] { 1 });
Console.WriteLine(end?.Detail ?? $"TCP_NODELAY {string.Join(" ", Linux.NoDelayOfEachSocket())}");
Console.ReadLine(); // The test ends this process once the input has arrived.

internal static class Linux
{
    private const int IpProtoTcp = 6, TcpNoDelay = 1, MaxDescriptors = 1024;

    /// <summary>Asks the kernel, as the runtime does not show a WebSocket's socket.</summary>
    public static IEnumerable<int> NoDelayOfEachSocket()
    {
        for (int descriptor = 0; descriptor < MaxDescriptors; descriptor++)
        {
            int size = sizeof(int), addressSize = 0;
            if (getsockopt(descriptor, IpProtoTcp, TcpNoDelay, out int value, ref size) == 0
                && getpeername(descriptor, IntPtr.Zero, ref addressSize) == 0)
            {
                yield return value;
            }
        }
    }

    [DllImport("libc.so.6")]
    private static extern int getsockopt(int socket, int level, int name, out int value, ref int size);

    [DllImport("libc.so.6")]
    private static extern int getpeername(int socket, IntPtr address, ref int size);
}
