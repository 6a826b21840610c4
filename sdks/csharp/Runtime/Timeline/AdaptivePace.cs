#nullable enable

using System;
using System.Collections.Generic;

namespace Viewcast
{
    /// <summary>
    /// The default pace: just late enough for nearly every snapshot to have arrived. It watches the newest
    /// snapshot's age, which is the sum of all steps less that snapshot's time. The age's usual low point is the
    /// base, and how far its peaks rise over that is what the link needs. Playback aims at the base plus a margin
    /// that covers most needs. crates/client has the reasons for the numbers.
    /// </summary>
    internal sealed class AdaptivePace
    {
        /// <summary>In send intervals.</summary>
        private const double FirstNeed = 1.65, Slack = 0.1;
        private const double UncoveredShare = 0.06;
        private const double MemorySeconds = 4;
        private const int FewestNeeds = 16, MostNeeds = 240;
        private const double BaseSeconds = 0.3;
        private const double ShiftSeconds = 0.1;
        private const double SteerSeconds = 0.25, MaxSlowdown = 0.15, MaxCatchup = 0.1;
        private const double JumpSeconds = 0.2;

        private readonly double interval;
        private readonly int memory;
        private readonly Queue<double> needs;
        private readonly List<double> sortedNeeds;
        private double clock, newestSeen, baseAge;
        /// <summary>
        /// Ages that have gone into the base since its last shift. The first few are simply averaged.
        /// </summary>
        private double ages = 1;

        public AdaptivePace(double interval)
        {
            this.interval = interval;
            memory = (int)Numbers.Clamp(MemorySeconds / interval, FewestNeeds, MostNeeds);
            needs = new Queue<double>(memory);
            needs.Enqueue(FirstNeed * interval);
            sortedNeeds = new List<double>(memory) { needs.Peek() };
            Margin = (FirstNeed + Slack) * interval;
        }

        public double Margin { get; private set; }

        public double TimeScale { get; private set; } = 1;

        /// <summary>A silence this long says nothing about the link's jitter.</summary>
        public static double Pause(double sendInterval) => Math.Max(4 * sendInterval, 1);

        /// <summary>The time to draw after a step, if there were snapshots enough. It never goes back.</summary>
        public double Advance(double? drawnTime, double dt, double newest, double extraDelay)
        {
            if (drawnTime is not double time)
            {
                (newestSeen, baseAge) = (newest, -newest);
                return newest - Margin - extraDelay;
            }
            double peak = clock - newestSeen;
            clock += dt;
            if (newest > newestSeen)
            {
                newestSeen = newest;
                Observe(peak, clock - newest, dt);
            }
            double aim = clock - baseAge - Margin - extraDelay;
            double behind = aim - (time + dt);
            if (behind > Math.Max(JumpSeconds, 2 * interval))
            {
                TimeScale = 1;
                return aim;
            }
            TimeScale = 1 + Numbers.Clamp(behind / Math.Max(SteerSeconds, dt), -MaxSlowdown, MaxCatchup);
            return time + dt * TimeScale;
        }

        /// <summary>A newer snapshot has brought the age down from its peak.</summary>
        private void Observe(double peak, double age, double dt)
        {
            double shift = Math.Max(ShiftSeconds, 2 * Margin);
            double need = Math.Max(peak, age) - baseAge;
            bool isPause = need >= Pause(interval);
            if (Math.Abs(age - baseAge) > shift)
            {
                // A change of level. It may yet be jitter, so the margin may grow, but by steps.
                (baseAge, ages, need) = (age, 1, Math.Min(need, shift));
            }
            else
            {
                ages++;
                baseAge += (age - baseAge) * Numbers.Clamp(Math.Max(dt, interval) / BaseSeconds, 1 / ages, 1);
            }
            if (!isPause)
            {
                Remember(need);
            }
        }

        private void Remember(double need)
        {
            if (needs.Count >= memory)
            {
                sortedNeeds.Remove(needs.Dequeue());
            }
            needs.Enqueue(need);
            int place = sortedNeeds.BinarySearch(need);
            sortedNeeds.Insert(place < 0 ? ~place : place, need);
            double covered = sortedNeeds[needs.Count - 1 - (int)(needs.Count * UncoveredShare)];
            // Frames in step with the snapshots hide part of the need, until their phase slips.
            Margin = Math.Max(covered, interval) + Slack * interval;
        }
    }
}
