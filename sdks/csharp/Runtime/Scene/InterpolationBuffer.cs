#nullable enable

using System;

namespace Viewcast
{
    /// <summary>What a frame says of an entity's motion. Times are the game's, in seconds.</summary>
    internal struct MotionSample
    {
        public Pose3d Pose;
        public double FrameTime;
        /// <summary>When it reached the pose, if it has been at rest since.</summary>
        public double? RestTime;
        /// <summary>The latest time at which it is known to have still had its previous pose.</summary>
        public double? StillTime;
        public bool IsJump;
    }

    /// <summary>One step of the scene's timeline.</summary>
    internal struct TimeStep
    {
        public double Time, Moved;
        /// <summary>How much of the step the timeline spent waiting for a frame.</summary>
        public double Stalled;
    }

    /// <summary>One entity's path: its poses by time, and the delay at which they are played.</summary>
    internal sealed class InterpolationBuffer
    {
        /// <summary>How much slower or faster an entity plays while its lag changes with its rate.</summary>
        private const double Blend = 0.1;
        /// <summary>Only frames that are far closer together than their tick rate says come near this.</summary>
        private const int MaxKeyframes = 512;

        /// <summary>In order of time. <see cref="last"/> follows them.</summary>
        private readonly Ring<Keyframe> earlier = new();
        private Keyframe last;
        /// <summary>Its time and its pose as of the last step.</summary>
        private Keyframe drawn;
        /// <summary>Between the last two poses received.</summary>
        private Vector3d velocity;
        /// <summary>How far behind the timeline it plays.</summary>
        private double lag;

        /// <summary>The lag at which its next pose always arrives in time: its interval, less a tick.</summary>
        public double NeededLag { get; set; }

        /// <summary>When it is removed, once that is known.</summary>
        public double? EndTime { get; set; }

        public double LastTime => last.Time;

        public int Keyframes => earlier.Count + 1;

        /// <summary>Whether it is drawn past its last pose, on a guess.</summary>
        public bool HasOvershot => drawn.Time > last.Time && drawn.Pose.Position != last.Pose.Position;

        public void Start(double time, in Pose3d pose, double lag, double neededLag)
        {
            earlier.Clear();
            (last, drawn) = (new Keyframe(time, pose), new Keyframe(double.NegativeInfinity, pose));
            (velocity, this.lag, NeededLag, EndTime) = (default, lag, neededLag, null);
        }

        /// <summary>Keeps only the newest pose, as of a time on a new clock.</summary>
        public void Restart(double time) => Start(time, last.Pose, NeededLag, NeededLag);

        /// <summary>It has not moved since its last pose.</summary>
        public void Rest() => velocity = default;

        /// <summary>Extends the path so that what is being drawn does not jump.</summary>
        public void Push(in MotionSample sample, double tickSeconds)
        {
            if (sample.IsJump && sample.FrameTime <= drawn.Time)
            {
                // Its time is drawn already, so it happens at once, as its tick's events do.
                earlier.Clear();
                last = new Keyframe(sample.FrameTime, sample.Pose) { IsJump = true };
                (drawn.Pose, velocity) = (sample.Pose, default);
                return;
            }
            double reached = sample.IsJump ? double.PositiveInfinity : Math.Max(last.Time, drawn.Time);
            double time = sample.RestTime > reached ? sample.RestTime.Value : sample.FrameTime;

            double span = time - Math.Max(sample.StillTime ?? last.Time, last.Time);
            bool isMoving = !sample.IsJump && sample.RestTime == null && span > 0;
            velocity = isMoving ? (sample.Pose.Position - last.Pose.Position) / span : default;

            var keyframe = new Keyframe(time, sample.Pose) { IsJump = sample.IsJump };
            if (drawn.Time >= last.Time)
            {
                // It has run out of path, so the new stretch starts from where it is drawn.
                if (drawn.Time >= time)
                {
                    // Ticks have stopped, and this is motion that was owed. It takes a tick to play.
                    lag += drawn.Time - (time - tickSeconds);
                    drawn.Time = time - tickSeconds;
                }
                earlier.Clear();
                earlier.Add(drawn);
            }
            else if (last.Time < time)
            {
                earlier.Add(last);
            }
            else
            {
                keyframe.IsJump |= last.IsJump;
            }
            if (sample.StillTime is double still && still > reached && still < time)
            {
                earlier.Add(new Keyframe(still, last.Pose));
            }
            last = keyframe;
        }

        /// <summary>Drops what will not be drawn, given that the timeline will not be before this time again.</summary>
        public void ForgetBefore(double time)
        {
            while (earlier.Count > 0 && (At(1).Time <= time - lag || earlier.Count >= MaxKeyframes))
            {
                earlier.DropFirst(1);
            }
        }

        /// <summary>Returns the pose to draw.</summary>
        public Pose3d Advance(in TimeStep step)
        {
            if (EndTime is double endTime)
            {
                // It must be at the end of its path when it goes.
                double left = endTime - step.Time;
                lag *= left > 0 ? left / (left + step.Moved) : 0;
            }
            else
            {
                double blend = Blend * step.Moved;
                lag += Numbers.Clamp(NeededLag - lag, -blend, blend);
            }
            // While the timeline waits, an entity plays out what it has. That also brings it to its true pose when
            // ticks stop.
            double unplayed = last.Time - (step.Time - lag);
            lag = Math.Max(lag - Numbers.Clamp(unplayed, 0, step.Stalled), 0);

            // A jump does not wait for the lag: it belongs with its tick's blocks, events and parent.
            int jump = earlier.Count;
            while (jump > 0 && !(At(jump).IsJump && At(jump).Time <= step.Time))
            {
                jump--;
            }
            earlier.DropFirst(jump);
            ForgetBefore(step.Time);

            double time = step.Time - lag;
            Pose3d pose = PoseAt(time);
            // Until the lag has grown to fit a slower rate, a guess covers the difference.
            double extrapolation = Math.Min(time - last.Time, NeededLag - lag);
            if (extrapolation > 0)
            {
                pose = new Pose3d(pose.Position + velocity * extrapolation, pose.Rotation);
            }
            drawn = new Keyframe(time, pose);
            return pose;
        }

        public Pose3d PoseAt(double time)
        {
            if (time >= last.Time)
            {
                return last.Pose;
            }
            int after = 0;
            while (after < earlier.Count && earlier[after].Time <= time)
            {
                after++;
            }
            ref Keyframe from = ref At(Math.Max(after - 1, 0));
            ref Keyframe to = ref At(after);
            return after == 0 || to.IsJump
                ? from.Pose
                : from.Pose.Interpolate(to.Pose, (time - from.Time) / (to.Time - from.Time));
        }

        private ref Keyframe At(int index) => ref index < earlier.Count ? ref earlier[index] : ref last;

        private struct Keyframe
        {
            public double Time;
            public Pose3d Pose;
            /// <summary>Nothing is drawn between the point before and this one.</summary>
            public bool IsJump;

            public Keyframe(double time, in Pose3d pose) => (Time, Pose, IsJump) = (time, pose, false);
        }
    }
}
