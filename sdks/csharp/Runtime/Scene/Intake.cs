#nullable enable

using System;
using System.Collections.Generic;
using System.Linq;

namespace Viewcast
{
    /// <summary>
    /// Sorts what frames bring: motion goes to the entities' tracks, and the rest into the script. When the script
    /// overflows because the game is not drawing, it is dropped, and what the game is shown next is worked out from
    /// the replica.
    /// </summary>
    internal sealed class Intake
    {
        /// <summary>The replica's entities, as of the changes taken so far.</summary>
        private readonly Dictionary<ulong, SceneEntity> holders = new();
        private double tickSeconds;
        private long entered;
        /// <summary>The time of the last frame that held nothing back.</summary>
        private double? wholeTime;
        private bool lostNews;

        public Stage Stage { get; } = new();

        public Script Script { get; private set; } = new();

        public UpAxis Up { get; private set; }

        public bool HasOverflowed { get; private set; }

        /// <summary>The horizon is a time that the timeline will not be before again.</summary>
        public void Take(ChangeLog log, FrameHeader header, double time, double? horizon)
        {
            for (int i = 0; i < log.Count; i++)
            {
                ref Change change = ref log.Changes[i];
                if (change.Kind == ChangeKind.Leave)
                {
                    Leave(change.Id, change.Reason, time);
                }
                else if (HasOverflowed)
                {
                    lostNews |= change.Kind is not (ChangeKind.Enter or ChangeKind.Update);
                }
                else
                {
                    Take(log, change, time, horizon);
                }
                if (Script.IsOverfull)
                {
                    DropScript();
                }
            }
            if (!header.More)
            {
                Script.EndFrame();
                wholeTime = header.Partial ? wholeTime : time;
            }
        }

        /// <summary>The game's clock has gone back to this time, so the old one's times mean nothing.</summary>
        public void Restart(double time)
        {
            Script.Hurry();
            wholeTime = null;
            foreach (SceneEntity entity in Stage.Shown.Concat(Stage.Waiting))
            {
                entity.Track.Restart(time);
            }
        }

        /// <summary>Everything of the old connection leaves, at once.</summary>
        public void Reconnect(Replica old, double time, double tickSeconds, UpAxis up)
        {
            // After a faulty frame the replica is ahead of the holders, so it only gives the order.
            foreach (ulong id in holders.Keys.OrderByDescending(id => Depth(old.Find(id))).ThenBy(id => id).ToList())
            {
                Leave(id, LeaveReason.OutOfView, time);
            }
            Script.Hurry();
            (this.tickSeconds, Up, wholeTime) = (tickSeconds, up, null);
        }

        /// <summary>
        /// After an overflow, scripts the difference between the stage and the replica, to play at once.
        /// </summary>
        public void CatchUp(Replica replica, double time)
        {
            if (lostNews)
            {
                Push(CueKind.Missed, time);
            }
            (HasOverflowed, lostNews) = (false, false);
            IEnumerable<SceneEntity> gone = Stage.Shown.Where(e => e.Left != null);
            foreach (SceneEntity entity in gone.OrderByDescending(Stage.Depth).ThenBy(e => e.Id))
            {
                Push(CueKind.Leave, time, entity);
            }
            foreach (ReplicaEntity held in replica.Entities.OrderBy(Depth).ThenBy(e => e.Id))
            {
                Refresh(held, time);
            }
            Script.Hurry();
        }

        private static int Depth(ReplicaEntity? entity)
        {
            int depth = 0;
            while (depth < Stage.MaxAncestors && (entity = entity?.ParentEntity) != null)
            {
                depth++;
            }
            return depth;
        }

        private void Take(ChangeLog log, in Change change, double time, double? horizon)
        {
            switch (change.Kind)
            {
                case ChangeKind.Enter:
                    SceneEntity entity = Enter(change.Id, change.State, time);
                    for (int i = change.FirstBlock; i != 0; i = log.Blocks[i].Next)
                    {
                        PushFirstBlock(entity, log.Blocks[i].Id, log.Blocks[i].Value, time);
                    }
                    break;
                case ChangeKind.Update when holders.TryGetValue(change.Id, out entity):
                    Update(entity, change, time, horizon);
                    for (int i = change.FirstBlock; i != 0; i = log.Blocks[i].Next)
                    {
                        PushBlock(entity, log.Blocks[i].Id, log.Blocks[i].Value, time);
                    }
                    break;
                case ChangeKind.Event when holders.TryGetValue(change.Id, out entity):
                    Push(CueKind.Event, time, entity, change.DataKind, change.Data);
                    break;
                case ChangeKind.Message:
                    Push(CueKind.Message, time, null, change.DataKind, change.Data);
                    break;
                case ChangeKind.Missed:
                    Push(CueKind.Missed, time);
                    break;
            }
        }

        private SceneEntity Enter(ulong id, in EntityState state, double time)
        {
            var entity = new SceneEntity(id, state, entered++, Up);
            entity.Track.Start(time, Pose3d.Of(state, Up), NeededLag(state));
            Stage.Waiting.Enqueue(entity);
            holders[id] = entity;
            Script.Push(new Cue { Kind = CueKind.Enter, Time = time, Entity = entity, Cost = Script.EntityBytes });
            return entity;
        }

        private void Update(SceneEntity entity, in Change update, double time, double? horizon)
        {
            bool isJump = update.Teleport || update.NewParent || (entity.Latest.Position == null && update.NewPosition);
            // An entity that is sent every tick did not move in a whole frame that left it out.
            double? unmovedTime = entity.Latest.RateShift == 0 ? wholeTime : null;
            double? stillTime = time - update.WokeMicrosAgo / 1e6 ?? unmovedTime;
            double? restTime = time - update.RestedMicrosAgo / 1e6;
            entity.Latest = update.State;

            Track track = entity.Track;
            bool endsAGuess = restTime != null || update.NewRate;
            if (isJump || update.NewPosition || update.NewRotation || (endsAGuess && track.HasOvershot))
            {
                var move = new Move
                {
                    Pose = Pose3d.Of(update.State, Up),
                    FrameTime = time,
                    RestTime = restTime,
                    StillTime = stillTime,
                    IsJump = isJump,
                };
                track.Push(move, tickSeconds);
                track.ForgetBefore(horizon ?? double.NegativeInfinity);
            }
            else if (endsAGuess)
            {
                track.Rest();
            }
            track.NeededLag = NeededLag(update.State);
            if (update.NewClass || update.NewParent)
            {
                PushTraits(entity, time);
            }
        }

        private void Leave(ulong id, LeaveReason reason, double time)
        {
            if (holders.TryGetValue(id, out SceneEntity entity))
            {
                holders.Remove(id);
                entity.Left = reason;
                if (!HasOverflowed)
                {
                    Push(CueKind.Leave, time, entity);
                }
            }
        }

        private void DropScript()
        {
            (HasOverflowed, lostNews, Script) = (true, Script.HasNews, new Script());
            foreach (SceneEntity unshown in Stage.Waiting.Where(entity => entity.Left == null))
            {
                holders.Remove(unshown.Id);
            }
            Stage.Waiting.Clear();
        }

        private void Refresh(ReplicaEntity held, double time)
        {
            bool isShown = holders.TryGetValue(held.Id, out SceneEntity entity);
            entity = isShown ? entity : Enter(held.Id, held.State, time);
            entity.Latest = held.State;
            entity.Track.Start(time, Pose3d.Of(held.State, Up), NeededLag(held.State));
            if (entity.Class != held.Class || entity.Parent != held.Parent)
            {
                PushTraits(entity, time);
            }
            for (int id = 0; id < Blocks.MaxCount; id++)
            {
                bool has = held.Blocks.TryGet(id, out ArraySegment<byte> value);
                if (has && !isShown)
                {
                    PushFirstBlock(entity, id, value, time);
                }
                else if (has != entity.Blocks.TryGet(id, out ArraySegment<byte> shown)
                    || !ByteArrays.Same(value, shown))
                {
                    PushBlock(entity, id, has ? value : (ArraySegment<byte>?)null, time);
                }
            }
        }

        private double NeededLag(in EntityState state) => ((1 << state.RateShift) - 1) * tickSeconds;

        private void PushTraits(SceneEntity entity, double time) => Script.Push(new Cue
        {
            Kind = CueKind.Traits,
            Time = time,
            Entity = entity,
            Number = entity.Latest.Class,
            Parent = entity.Latest.Parent,
        });

        /// <summary>The entity has it as it enters, and the game hears of it straight after.</summary>
        private void PushFirstBlock(SceneEntity entity, int id, ArraySegment<byte>? value, double time)
        {
            if (value is ArraySegment<byte> data)
            {
                entity.Blocks.Set(id, data);
                PushBlock(entity, id, data, time);
            }
        }

        private void PushBlock(SceneEntity entity, int id, ArraySegment<byte>? value, double time) =>
            Push(value.HasValue ? CueKind.Block : CueKind.ClearBlock, time, entity, (uint)id, value ?? default);

        private void Push(CueKind kind, double time, SceneEntity? entity = null, uint number = 0,
            ArraySegment<byte> data = default) =>
            Script.Push(new Cue { Kind = kind, Time = time, Entity = entity!, Number = number }, data);
    }
}
