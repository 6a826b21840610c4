#nullable enable

using System;

namespace Viewcast
{
    /// <summary>What a frame says of an entity's motion. Times are the game's, in seconds.</summary>
    internal struct Move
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
    internal struct Stride
    {
        public double Time, Moved;
        /// <summary>How much of the step the timeline spent waiting for a frame.</summary>
        public double Stalled;
    }

    /// <summary>One entity's path: its poses by time, and the delay at which they are played.</summary>
    internal sealed class Track
    {
        /// <summary>How much slower or faster an entity plays while its lag changes with its rate.</summary>
        private const double Blend = 0.1;
        /// <summary>Only frames that are far closer together than their tick rate says come near this.</summary>
        private const int MaxPoints = 512;

        /// <summary>In order of time. <see cref="last"/> follows them.</summary>
        private readonly Ring<Point> earlier = new();
        private Point last;
        /// <summary>Its time and its pose as of the last step.</summary>
        private Point drawn;
        /// <summary>Between the last two poses received.</summary>
        private Vector3d velocity;
        /// <summary>How far behind the timeline it plays.</summary>
        private double lag;

        /// <summary>The lag at which its next pose always arrives in time: its interval, less a tick.</summary>
        public double NeededLag { get; set; }

        /// <summary>When it is removed, once that is known.</summary>
        public double? EndTime { get; set; }

        public double LastTime => last.Time;

        public int Points => earlier.Count + 1;

        /// <summary>Whether it is drawn past its last pose, on a guess.</summary>
        public bool HasOvershot => drawn.Time > last.Time && drawn.Pose.Position != last.Pose.Position;

        public void Start(double time, in Pose3d pose, double lag, double neededLag)
        {
            earlier.Clear();
            (last, drawn) = (new Point(time, pose), new Point(double.NegativeInfinity, pose));
            (velocity, this.lag, NeededLag, EndTime) = (default, lag, neededLag, null);
        }

        /// <summary>Keeps only the newest pose, as of a time on a new clock.</summary>
        public void Restart(double time) => Start(time, last.Pose, NeededLag, NeededLag);

        /// <summary>It has not moved since its last pose.</summary>
        public void Rest() => velocity = default;

        /// <summary>Extends the path so that what is being drawn does not jump.</summary>
        public void Push(in Move move, double tickSeconds)
        {
            if (move.IsJump && move.FrameTime <= drawn.Time)
            {
                // Its time is drawn already, so it happens at once, as its tick's events do.
                earlier.Clear();
                last = new Point(move.FrameTime, move.Pose) { IsJump = true };
                (drawn.Pose, velocity) = (move.Pose, default);
                return;
            }
            double reached = move.IsJump ? double.PositiveInfinity : Math.Max(last.Time, drawn.Time);
            double time = move.RestTime > reached ? move.RestTime.Value : move.FrameTime;

            double span = time - Math.Max(move.StillTime ?? last.Time, last.Time);
            bool isMoving = !move.IsJump && move.RestTime == null && span > 0;
            velocity = isMoving ? (move.Pose.Position - last.Pose.Position) / span : default;

            var point = new Point(time, move.Pose) { IsJump = move.IsJump };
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
                point.IsJump |= last.IsJump;
            }
            if (move.StillTime is double still && still > reached && still < time)
            {
                earlier.Add(new Point(still, last.Pose));
            }
            last = point;
        }

        /// <summary>Drops what will not be drawn, given that the timeline will not be before this time again.</summary>
        public void ForgetBefore(double time)
        {
            while (earlier.Count > 0 && (At(1).Time <= time - lag || earlier.Count >= MaxPoints))
            {
                earlier.DropFirst(1);
            }
        }

        /// <summary>Returns the pose to draw.</summary>
        public Pose3d Advance(in Stride stride)
        {
            if (EndTime is double endTime)
            {
                // It must be at the end of its path when it goes.
                double left = endTime - stride.Time;
                lag *= left > 0 ? left / (left + stride.Moved) : 0;
            }
            else
            {
                double blend = Blend * stride.Moved;
                lag += Numbers.Clamp(NeededLag - lag, -blend, blend);
            }
            // While the timeline waits, an entity plays out what it has. That also brings it to its true pose when
            // ticks stop.
            double unplayed = last.Time - (stride.Time - lag);
            lag = Math.Max(lag - Numbers.Clamp(unplayed, 0, stride.Stalled), 0);

            // A jump does not wait for the lag: it belongs with its tick's blocks, events and parent.
            int jump = earlier.Count;
            while (jump > 0 && !(At(jump).IsJump && At(jump).Time <= stride.Time))
            {
                jump--;
            }
            earlier.DropFirst(jump);
            ForgetBefore(stride.Time);

            double time = stride.Time - lag;
            Pose3d pose = PoseAt(time);
            // Until the lag has grown to fit a slower rate, a guess covers the difference.
            double guess = Math.Min(time - last.Time, NeededLag - lag);
            if (guess > 0)
            {
                pose = new Pose3d(pose.Position + velocity * guess, pose.Rotation);
            }
            drawn = new Point(time, pose);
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
            ref Point from = ref At(Math.Max(after - 1, 0));
            ref Point to = ref At(after);
            return after == 0 || to.IsJump
                ? from.Pose
                : from.Pose.Interpolate(to.Pose, (time - from.Time) / (to.Time - from.Time));
        }

        private ref Point At(int index) => ref index < earlier.Count ? ref earlier[index] : ref last;

        private struct Point
        {
            public double Time;
            public Pose3d Pose;
            /// <summary>Nothing is drawn between the point before and this one.</summary>
            public bool IsJump;

            public Point(double time, in Pose3d pose) => (Time, Pose, IsJump) = (time, pose, false);
        }
    }
}
