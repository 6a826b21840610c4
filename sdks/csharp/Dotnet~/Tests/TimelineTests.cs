namespace Viewcast.Tests;

internal static class TimelineTests
{
    public static void HeavyLossAndReorderingCauseNoErrorNoRewindAndNoGrowth()
    {
        foreach (double loss in new[] { 0.99, 0.3, 0 })
        {
            var timeline = new Timeline<double>(1.0 / 30);
            var random = new Random(7);
            var inFlight = new PriorityQueue<double, double>();
            double last = double.NegativeInfinity;
            for (int frame = 0; frame < 60_000; frame++)
            {
                double now = frame / 60.0;
                for (int copies = frame % 2 == 0 ? random.Next(1, 3) : 0; copies > 0; copies--)
                {
                    if (random.NextDouble() >= loss)
                    {
                        inFlight.Enqueue(now, now + random.NextDouble() * (loss > 0.9 ? 5 : 0.3));
                    }
                }
                while (inFlight.TryPeek(out _, out double arrival) && arrival <= now)
                {
                    double sent = inFlight.Dequeue();
                    timeline.Insert(sent, now, sent);
                }
                timeline.Advance(1.0 / 60);
                if (timeline.Sample() is { } at)
                {
                    Between(timeline.Time!.Value, last, now);
                    Between(at.T, 0, 1);
                    Between(timeline.Buffered, 1, 90);
                    last = timeline.Time.Value;
                }
            }
            Between(last, 980, 1000);
        }
    }

    public static void AFullBufferKeepsTheNewest()
    {
        foreach (Timeline<int> timeline in new Timeline<int>[] { new(0.05), new(new ClassicSettings(0.05)) })
        {
            for (int snapshot = 0; snapshot <= 5000; snapshot++)
            {
                timeline.Insert(snapshot * 0.05, snapshot * 0.05, snapshot);
            }
            Between(timeline.Buffered, 32, 1024);
            timeline.Advance(1000);
            timeline.Advance(1000);
            Equal(timeline.Sample()!.Value.To, 5000);
        }
    }

    public static void TimesThatAreNotFiniteAreIgnored()
    {
        var timeline = new Timeline<string>(0.05);
        timeline.Insert(double.NaN, 0, "bad");
        timeline.Insert(1, double.PositiveInfinity, "bad");
        Equal(timeline.Sample(), null);
        timeline.Insert(1, 0, "good");
        timeline.Advance(0);
        double? time = timeline.Time;
        Array.ForEach([double.NaN, double.PositiveInfinity, -1], timeline.Advance);
        Equal((timeline.Time, timeline.Sample()!.Value.From), (time, "good"));
        Mentions(
            Throws<ArgumentOutOfRangeException>(() => _ = new Timeline<int>(double.NaN)).Message, "must be positive");
    }
}
