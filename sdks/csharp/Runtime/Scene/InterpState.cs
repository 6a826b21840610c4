#nullable enable

using System;

namespace Viewcast
{
    /// <summary>The game times that place a frame.</summary>
    internal struct Times
    {
        public double Sent;
        /// <summary>The timeline will not be before this again.</summary>
        public double? Oldest;
        /// <summary>Of the last frame before it that held nothing back, and of the last that did.</summary>
        public double? Complete, Partial;
    }

    /// <summary>An entity of the replica, as of the changes taken so far. Its updates shape its track.</summary>
    internal sealed class InterpState
    {
        /// <summary>The most lag that an entity is given for being held back by the byte budget, in seconds.</summary>
        private const double MaxDeferredLag = 0.5;

        private readonly double tickSeconds;
        private readonly UpAxis up;
        private EntityState state;
        /// <summary>It counts as at rest until it moves, which may be after its wake.</summary>
        private bool isAtRest;

        /// <summary>Starts the entity's track afresh.</summary>
        public InterpState(SceneEntity entity, in EntityState state, double time, double tickSeconds, UpAxis up)
        {
            (Entity, this.state, isAtRest, this.tickSeconds, this.up) = (entity, state, !state.Moving, tickSeconds, up);
            // What enters at rest may be a shot, which must not hang in the muzzle for its lag.
            entity.Buffer.Start(time, Pose3d.Of(state, up), isAtRest ? 0 : RateLag, RateLag);
        }

        public SceneEntity Entity { get; }

        private double RateLag => ((1 << state.RateShift) - 1) * tickSeconds;

        public void Follow(in Change update, in Times times)
        {
            (InterpolationBuffer buffer, double time) = (Entity.Buffer, times.Sent);
            bool isJump = update.Teleport || update.NewParent || (state.Position == null && update.NewPosition);
            bool moved = isJump || update.NewPosition || update.NewRotation;
            double? restTime = time - update.RestedMicrosAgo / 1e6;
            double? wokeTime = time - update.WokeMicrosAgo / 1e6 ?? (isAtRest ? time - tickSeconds : null);
            // An entity that is sent every tick did not move in a whole frame that left it out.
            double? stillTime = wokeTime ?? (state.RateShift == 0 ? times.Complete : null);

            // One that the byte budget made wait is likely to wait as long again.
            bool goesOn = moved && !isJump && wokeTime == null && restTime == null;
            bool wasDeferred = goesOn && times.Partial > buffer.LastTime;
            double wait = time - Math.Max(stillTime ?? buffer.LastTime, buffer.LastTime);
            double deferredLag = wasDeferred ? Math.Min(wait - tickSeconds, MaxDeferredLag) : 0;

            state = update.State;
            isAtRest = restTime != null || (isAtRest && (isJump || !moved));

            bool endsExtrapolation = restTime != null || update.NewRate;
            if (moved || (endsExtrapolation && buffer.HasOvershot))
            {
                var sample = new MotionSample
                {
                    Pose = Pose3d.Of(state, up),
                    FrameTime = time,
                    RestTime = restTime,
                    StillTime = stillTime,
                    IsJump = isJump,
                };
                buffer.Push(sample, tickSeconds);
                buffer.ForgetBefore(times.Oldest ?? double.NegativeInfinity);
            }
            else if (endsExtrapolation)
            {
                buffer.Rest();
            }
            if (moved || endsExtrapolation)
            {
                buffer.NeededLag = Math.Max(RateLag, deferredLag);
            }
        }
    }
}
