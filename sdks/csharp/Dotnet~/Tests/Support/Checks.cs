using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Viewcast.Tests;

internal sealed class CheckException(string message) : Exception(message);

internal static class Checks
{
    public static readonly TimeSpan Deadline = TimeSpan.FromSeconds(60);

    public static void Require(bool condition, [CallerArgumentExpression(nameof(condition))] string what = "")
    {
        if (!condition)
        {
            throw new CheckException($"not so: {what}");
        }
    }

    public static void Equal<T>(T got, T want, [CallerArgumentExpression(nameof(got))] string what = "")
    {
        if (!EqualityComparer<T>.Default.Equals(got, want))
        {
            throw new CheckException($"{what} is {got}, not {want}");
        }
    }

    public static void Same<T>(
        IEnumerable<T> got, T[] want, [CallerArgumentExpression(nameof(got))] string what = "") =>
        Equal(string.Join(" | ", got), string.Join(" | ", want), what);

    public static void Near(
        double got, double want, double by, [CallerArgumentExpression(nameof(got))] string what = "") =>
        Between(got, want - by, want + by, what);

    public static void Between(
        double got, double low, double high, [CallerArgumentExpression(nameof(got))] string what = "")
    {
        if (!(got >= low && got <= high))
        {
            throw new CheckException($"{what} is {got}, not from {low} to {high}");
        }
    }

    public static void Mentions(string text, string part) => Require(text.Contains(part), $"\"{text}\" has \"{part}\"");

    public static T Throws<T>(Action action) where T : Exception
    {
        try
        {
            action();
        }
        catch (T error)
        {
            return error;
        }
        throw new CheckException($"no {typeof(T).Name} was thrown");
    }

    /// <summary>
    /// Calls <paramref name="step"/> with the time that passed, like a game's loop, until the condition holds.
    /// </summary>
    public static void Until(Func<bool> condition, Action<double>? step = null,
        [CallerArgumentExpression(nameof(condition))] string what = "")
    {
        var clock = Stopwatch.StartNew();
        for (double last = 0; !condition(); Thread.Sleep(5))
        {
            Require(clock.Elapsed < Deadline, $"in time: {what}");
            double now = clock.Elapsed.TotalSeconds;
            step?.Invoke(now - last);
            last = now;
        }
    }

    public static string Hex(ArraySegment<byte> bytes) => Convert.ToHexStringLower(bytes);

    public static string Text(ArraySegment<byte> bytes) => System.Text.Encoding.UTF8.GetString(bytes);

    /// <summary>The conformance vectors, but for those of WebTransport, which this SDK does not speak.</summary>
    public static string[] VectorFiles() => [.. Directory.GetFiles(InRepository("conformance"), "*.jsonl")
        .Where(file => Path.GetFileName(file) != "datagrams.jsonl")
        .Order()];

    /// <summary>A path from the repository's root.</summary>
    public static string InRepository(string path, [CallerFilePath] string caller = "") =>
        Path.Combine(caller[..caller.LastIndexOf(Path.Combine("sdks", "csharp"), StringComparison.Ordinal)], path);
}
