#nullable enable

using System;

namespace Viewcast
{
    /// <summary>What the scene needs of a welcome.</summary>
    internal struct WorldParams
    {
        public double TickSeconds;
        public UpAxis Up;
    }

    /// <summary>The game times around the frame that is being routed, in seconds.</summary>
    internal struct Times
    {
        public double Sent;
        /// <summary>The earliest time that the timeline can still draw.</summary>
        public double? Oldest;
        /// <summary>The times of the last earlier frames in which the relay deferred nothing, and something.</summary>
        public double? Complete, Partial;
    }

    /// <summary>Turns one entity's updates into keyframes for its interpolation buffer.</summary>
    internal sealed class InterpState
    {
        /// <summary>The most seconds of lag that an entity gets because the byte budget deferred its motion.</summary>
        private const double MaxDeferredLag = 0.5;

        private readonly WorldParams parameters;
        private EntityState state;
        /// <summary>Only motion clears this, and that may come later than the entity's wake record.</summary>
        private bool isAtRest;

        /// <summary>Making a state also resets the entity's interpolation buffer.</summary>
        public InterpState(SceneEntity entity, in EntityState state, double time, WorldParams parameters)
        {
            Entity = entity;
            this.state = state;
            this.parameters = parameters;
            isAtRest = !state.Moving;
            // An entity that enters at rest may be a projectile. It starts without lag, so it moves at once.
            entity.Buffer.Start(time, Pose3d.Of(state, parameters.Up), isAtRest ? 0 : RateLag, RateLag);
        }

        public SceneEntity Entity { get; }

        private double RateLag => ((1 << state.RateShift) - 1) * parameters.TickSeconds;

        public void Follow(in Change update, in Times times)
        {
            InterpolationBuffer buffer = Entity.Buffer;
            double time = times.Sent;
            bool isJump = update.Teleport || update.NewParent || (!state.HasPosition && update.NewPosition);
            bool moved = isJump || update.NewPosition || update.NewRotation;
            double? restTime = time - update.RestedMicrosAgo / 1e6;
            double? wokeTime = time - update.WokeMicrosAgo / 1e6 ?? (isAtRest ? time - parameters.TickSeconds : null);
            // An entity that is sent every tick did not move in a complete frame that left it out.
            double? stillTime = wokeTime ?? (state.RateShift == 0 ? times.Complete : null);

            // If the byte budget deferred this motion, it is likely to defer the next for as long.
            bool goesOn = moved && !isJump && wokeTime == null && restTime == null;
            bool wasDeferred = goesOn && times.Partial > buffer.LastTime;
            double wait = time - Math.Max(stillTime ?? buffer.LastTime, buffer.LastTime);
            double deferredLag = wasDeferred ? Math.Min(wait - parameters.TickSeconds, MaxDeferredLag) : 0;

            state = update.State;
            isAtRest = restTime != null || (isAtRest && (isJump || !moved));

            bool endsExtrapolation = restTime != null || update.NewRate;
            if (!moved && !endsExtrapolation)
            {
                return;
            }
            if (moved || buffer.HasOvershot)
            {
                var sample = new MotionSample
                {
                    Pose = Pose3d.Of(state, parameters.Up),
                    FrameTime = time,
                    RestTime = restTime,
                    StillTime = stillTime,
                    IsJump = isJump,
                };
                buffer.Push(sample, parameters.TickSeconds);
                buffer.ForgetBefore(times.Oldest ?? double.NegativeInfinity);
            }
            else
            {
                buffer.Rest();
            }
            buffer.NeededLag = Math.Max(RateLag, deferredLag);
        }
    }
}
