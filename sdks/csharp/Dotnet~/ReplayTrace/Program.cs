// Plays a recorded trace of inserts and steps through a timeline, and prints a line of JSON for each step.
using System.Text.Json;
using Viewcast;

if (args is not ([_] or ["--classic", _]))
{
    Console.Error.WriteLine("usage: ReplayTrace [--classic] FILE");
    return 1;
}
try
{
    using var trace = JsonDocument.Parse(File.ReadAllBytes(args[^1]));
    Replay(trace.RootElement, isClassic: args.Length == 2);
    return 0;
}
catch (Exception error) when (error is not OutOfMemoryException)
{
    Console.Error.WriteLine($"{args[^1]}: {error.Message}");
    return 1;
}

static JsonElement Field(JsonElement parent, string name) =>
    parent.TryGetProperty(name, out JsonElement field) ? field : throw new JsonException($"\"{name}\" is missing");

static void Replay(JsonElement trace, bool isClassic)
{
    JsonElement settings = Field(trace, "settings");
    double interval = Field(settings, "send_interval").GetDouble();
    Timeline<double> timeline = !isClassic ? new(interval) : new(new ClassicSettings(interval)
    {
        Dynamic = Field(settings, "dynamic_adjustment").GetBoolean(),
        BufferMultiplier = Field(settings, "buffer_time_multiplier").GetDouble(),
        CatchupSpeed = Field(settings, "catchup_speed").GetDouble(),
        SlowdownSpeed = Field(settings, "slowdown_speed").GetDouble(),
    });
    using var output = new StreamWriter(Console.OpenStandardOutput());
    foreach (JsonElement op in Field(trace, "ops").EnumerateArray())
    {
        if (Field(op, "op").ValueEquals("insert"))
        {
            timeline.Insert(Field(op, "remote_time").GetDouble(), Field(op, "local_time").GetDouble(),
                Field(op, "value").GetDouble());
            continue;
        }
        timeline.Advance(Field(op, "dt").GetDouble());
        object value = timeline.Sample() is { } at ? at.From + (at.To - at.From) * at.T : "null";
        output.WriteLine(FormattableString.Invariant($$"""{"timeline":{{timeline.Time ?? 0}},"value":{{value}}}"""));
    }
}
