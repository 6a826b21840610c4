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
        private readonly Dictionary<ulong, Holder> holders = new();
        private double tickSeconds;
        private long entered;
        /// <summary>The times of the last frame that held nothing back, and of the last that did.</summary>
        private double? wholeTime, partialTime;
        private bool lostNews;

        public Stage Stage { get; } = new();

        public Script Script { get; private set; } = new();

        public UpAxis Up { get; private set; }

        public bool HasOverflowed { get; private set; }

        /// <summary>The horizon is a time that the timeline will not be before again.</summary>
        public void Take(ChangeLog log, FrameHeader header, double time, double? horizon)
        {
            var times = new Times { Sent = time, Horizon = horizon, Whole = wholeTime, Partial = partialTime };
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
                    Take(log, change, times);
                }
                if (Script.IsOverfull)
                {
                    DropScript();
                }
            }
            if (!header.More)
            {
                Script.EndFrame();
                (header.Partial ? ref partialTime : ref wholeTime) = time;
            }
        }

        /// <summary>Marks the replica's avatar, if it is one that the stage has.</summary>
        public void FollowAvatar(Replica replica) => Stage.SetAvatar(
            replica.Avatar != null && holders.TryGetValue(replica.Avatar.Id, out Holder holder) ? holder.Entity : null);

        /// <summary>The game's clock has gone back to this time, so the old one's times mean nothing.</summary>
        public void Restart(double time)
        {
            Script.Hurry();
            wholeTime = partialTime = null;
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
            (this.tickSeconds, Up, wholeTime, partialTime) = (tickSeconds, up, null, null);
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
            FollowAvatar(replica);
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

        private void Take(ChangeLog log, in Change change, in Times times)
        {
            double time = times.Sent;
            switch (change.Kind)
            {
                case ChangeKind.Enter:
                    SceneEntity entity = Enter(change.Id, change.State, time);
                    for (int i = change.FirstBlock; i != 0; i = log.Blocks[i].Next)
                    {
                        PushFirstBlock(entity, log.Blocks[i].Id, log.Blocks[i].Value, time);
                    }
                    break;
                case ChangeKind.Update when holders.TryGetValue(change.Id, out Holder holder):
                    holder.Follow(change, times);
                    if (change.NewClass || change.NewParent)
                    {
                        PushTraits(holder.Entity, change.State, time);
                    }
                    for (int i = change.FirstBlock; i != 0; i = log.Blocks[i].Next)
                    {
                        PushBlock(holder.Entity, log.Blocks[i].Id, log.Blocks[i].Value, time);
                    }
                    break;
                case ChangeKind.Event when holders.TryGetValue(change.Id, out Holder holder):
                    Push(CueKind.Event, time, holder.Entity, change.DataKind, change.Data);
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
            Stage.Waiting.Enqueue(entity);
            holders[id] = new Holder(entity, state, time, tickSeconds, Up);
            Script.Push(new Cue { Kind = CueKind.Enter, Time = time, Entity = entity, Cost = Script.EntityBytes });
            return entity;
        }

        private void Leave(ulong id, LeaveReason reason, double time)
        {
            if (!holders.TryGetValue(id, out Holder holder))
            {
                return;
            }
            holders.Remove(id);
            SceneEntity entity = holder.Entity;
            entity.Left = reason;
            if (reason == LeaveReason.Removed)
            {
                entity.Track.EndTime = time;
            }
            if (!HasOverflowed)
            {
                int cost = entity.Track.Points * Script.PointBytes;
                Script.Push(new Cue { Kind = CueKind.Leave, Time = time, Entity = entity, Cost = cost });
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
            bool isShown = holders.TryGetValue(held.Id, out Holder holder);
            SceneEntity entity = isShown ? holder.Entity : Enter(held.Id, held.State, time);
            if (isShown)
            {
                holders[held.Id] = new Holder(entity, held.State, time, tickSeconds, Up);
            }
            if (entity.Class != held.Class || entity.Parent != held.Parent)
            {
                PushTraits(entity, held.State, time);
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

        private void PushTraits(SceneEntity entity, in EntityState state, double time) => Script.Push(new Cue
        {
            Kind = CueKind.Traits,
            Time = time,
            Entity = entity,
            Number = state.Class,
            Parent = state.Parent,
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
