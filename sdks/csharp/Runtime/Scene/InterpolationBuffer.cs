#nullable enable

using System;

namespace Viewcast
{
    /// <summary>What a frame says of an entity's motion. Times are the game's, in seconds.</summary>
    internal struct MotionSample
    {
        public Pose3d Pose;
        public double FrameTime;
        /// <summary>When the entity reached the pose, if it has been at rest since.</summary>
        public double? RestTime;
        /// <summary>The latest time at which the entity is known to have still had its previous pose.</summary>
        public double? StillTime;
        public bool IsJump;
    }

    /// <summary>One advance of the scene's timeline, which moved by some seconds to reach a time.</summary>
    internal struct TimeStep
    {
        public double Time, Moved;
        /// <summary>How much of the step the timeline spent waiting for a frame.</summary>
        public double Stalled;
    }

    /// <summary>One entity's keyframes, and its lag: how far behind the timeline they are played.</summary>
    internal sealed class InterpolationBuffer
    {
        /// <summary>How much slower or faster an entity plays, as a fraction, while its lag is changing.</summary>
        private const double Blend = 0.1;
        /// <summary>A buffer only gets this long if frames are far closer together than the tick rate says.</summary>
        private const int MaxKeyframes = 512;

        /// <summary>Every keyframe before <see cref="last"/>, in order of time.</summary>
        private readonly Ring<Keyframe> earlier = new();
        private Keyframe last;
        /// <summary>The time and the pose that were drawn last.</summary>
        private Keyframe drawn;
        /// <summary>The velocity between the last two keyframes, for extrapolation.</summary>
        private Vector3d velocity;
        private double lag;

        /// <summary>The lag at which the next keyframe arrives in time: the entity's interval, less a tick.</summary>
        public double NeededLag { get; set; }

        /// <summary>The time at which the entity is removed, once that is known.</summary>
        public double? EndTime { get; set; }

        public double LastTime => last.Time;

        public int Keyframes => earlier.Count + 1;

        /// <summary>Whether extrapolation has carried the entity past its last keyframe.</summary>
        public bool HasOvershot => drawn.Time > last.Time && drawn.Pose.Position != last.Pose.Position;

        public void Start(double time, in Pose3d pose, double lag, double neededLag)
        {
            earlier.Clear();
            last = new Keyframe { Time = time, Pose = pose };
            drawn = new Keyframe { Time = double.NegativeInfinity, Pose = pose };
            velocity = default;
            this.lag = lag;
            NeededLag = neededLag;
            EndTime = null;
        }

        /// <summary>Keeps only the newest pose, as of a time on a new clock.</summary>
        public void Restart(double time) => Start(time, last.Pose, NeededLag, NeededLag);

        /// <summary>Stops extrapolation, because the entity has not moved since its last keyframe.</summary>
        public void Rest() => velocity = default;

        /// <summary>Adds a keyframe in such a way that the drawn pose does not jump.</summary>
        public void Push(in MotionSample sample, double tickSeconds)
        {
            if (sample.IsJump && sample.FrameTime <= drawn.Time)
            {
                // The jump's time has been drawn already, so it happens at once, as its tick's events do.
                earlier.Clear();
                last = new Keyframe { Time = sample.FrameTime, Pose = sample.Pose, IsJump = true };
                drawn.Pose = sample.Pose;
                velocity = default;
                return;
            }
            double reached = sample.IsJump ? double.PositiveInfinity : Math.Max(last.Time, drawn.Time);
            double time = sample.RestTime > reached ? sample.RestTime.Value : sample.FrameTime;

            double span = time - Math.Max(sample.StillTime ?? last.Time, last.Time);
            bool isMoving = !sample.IsJump && sample.RestTime == null && span > 0;
            velocity = isMoving ? (sample.Pose.Position - last.Pose.Position) / span : default;

            var keyframe = new Keyframe { Time = time, Pose = sample.Pose, IsJump = sample.IsJump };
            if (drawn.Time >= last.Time)
            {
                // Playback has passed the last keyframe, so the new segment starts from the drawn pose.
                if (drawn.Time >= time)
                {
                    // Ticks have stopped, and the relay is sending deferred motion, which plays over one tick.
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
                earlier.Add(new Keyframe { Time = still, Pose = last.Pose });
            }
            last = keyframe;
        }

        /// <summary>Drops the keyframes that cannot be drawn once the timeline has reached this time.</summary>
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
                // The lag shrinks to zero, so that the entity reaches its last keyframe as it is removed.
                double left = endTime - step.Time;
                lag *= left > 0 ? left / (left + step.Moved) : 0;
            }
            else
            {
                double blend = Blend * step.Moved;
                lag += Numbers.Clamp(NeededLag - lag, -blend, blend);
            }
            // While the timeline is stalled, the entity plays on through its remaining keyframes. That also brings it
            // to its true pose when ticks stop.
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
            // Until the lag has grown to fit a slower rate, extrapolation covers the difference.
            double extrapolation = Math.Min(time - last.Time, NeededLag - lag);
            if (extrapolation > 0)
            {
                pose = new Pose3d(pose.Position + velocity * extrapolation, pose.Rotation);
            }
            drawn = new Keyframe { Time = time, Pose = pose };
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
            /// <summary>The entity jumps here from the previous keyframe, without interpolation.</summary>
            public bool IsJump;
        }
    }
}
