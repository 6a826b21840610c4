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
    internal sealed class SnapshotRouter
    {
        /// <summary>The replica's entities, as of the changes taken so far.</summary>
        private readonly Dictionary<ulong, InterpState> states = new();
        private double tickSeconds;
        private long entered;
        /// <summary>The times of the last frame that held nothing back, and of the last that did.</summary>
        private double? completeTime, partialTime;
        private bool lostEvents;

        public RenderState RenderState { get; } = new();

        public PlayoutQueue Playout { get; private set; } = new();

        public UpAxis Up { get; private set; }

        public bool HasOverflowed { get; private set; }

        /// <summary>The horizon is a time that the timeline will not be before again.</summary>
        public void Take(ChangeLog log, FrameHeader header, double time, double? oldest)
        {
            var times = new Times { Sent = time, Oldest = oldest, Complete = completeTime, Partial = partialTime };
            for (int i = 0; i < log.Count; i++)
            {
                ref Change change = ref log.Changes[i];
                if (change.Kind == ChangeKind.Leave)
                {
                    Leave(change.Id, change.Reason, time);
                }
                else if (HasOverflowed)
                {
                    lostEvents |= change.Kind is not (ChangeKind.Enter or ChangeKind.Update);
                }
                else
                {
                    Take(log, change, times);
                }
                if (Playout.IsOverfull)
                {
                    DropPlayout();
                }
            }
            if (!header.More)
            {
                Playout.EndFrame();
                (header.Partial ? ref partialTime : ref completeTime) = time;
            }
        }

        /// <summary>Marks the replica's avatar, if it is one that the stage has.</summary>
        public void FollowAvatar(Replica replica) => RenderState.SetAvatar(
            replica.Avatar != null && states.TryGetValue(replica.Avatar.Id, out InterpState interp) ? interp.Entity : null);

        /// <summary>The game's clock has gone back to this time, so the old one's times mean nothing.</summary>
        public void Restart(double time)
        {
            Playout.Flush();
            completeTime = partialTime = null;
            foreach (SceneEntity entity in RenderState.Shown.Concat(RenderState.Waiting))
            {
                entity.Buffer.Restart(time);
            }
        }

        /// <summary>Everything of the old connection leaves, at once.</summary>
        public void Reconnect(Replica old, double time, double tickSeconds, UpAxis up)
        {
            // After a faulty frame the replica is ahead of the holders, so it only gives the order.
            foreach (ulong id in states.Keys.OrderByDescending(id => Depth(old.Find(id))).ThenBy(id => id).ToList())
            {
                Leave(id, LeaveReason.OutOfView, time);
            }
            Playout.Flush();
            (this.tickSeconds, Up, completeTime, partialTime) = (tickSeconds, up, null, null);
        }

        /// <summary>
        /// After an overflow, scripts the difference between the stage and the replica, to play at once.
        /// </summary>
        public void CatchUp(Replica replica, double time)
        {
            if (lostEvents)
            {
                Push(PlayoutKind.Missed, time);
            }
            (HasOverflowed, lostEvents) = (false, false);
            IEnumerable<SceneEntity> gone = RenderState.Shown.Where(e => e.Left != null);
            foreach (SceneEntity entity in gone.OrderByDescending(RenderState.Depth).ThenBy(e => e.Id))
            {
                Push(PlayoutKind.Leave, time, entity);
            }
            foreach (ReplicaEntity held in replica.Entities.OrderBy(Depth).ThenBy(e => e.Id))
            {
                Refresh(held, time);
            }
            FollowAvatar(replica);
            Playout.Flush();
        }

        private static int Depth(ReplicaEntity? entity)
        {
            int depth = 0;
            while (depth < RenderState.MaxAncestors && (entity = entity?.ParentEntity) != null)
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
                case ChangeKind.Update when states.TryGetValue(change.Id, out InterpState interp):
                    interp.Follow(change, times);
                    if (change.NewClass || change.NewParent)
                    {
                        PushTraits(interp.Entity, change.State, time);
                    }
                    for (int i = change.FirstBlock; i != 0; i = log.Blocks[i].Next)
                    {
                        PushBlock(interp.Entity, log.Blocks[i].Id, log.Blocks[i].Value, time);
                    }
                    break;
                case ChangeKind.Event when states.TryGetValue(change.Id, out InterpState interp):
                    Push(PlayoutKind.Event, time, interp.Entity, change.DataKind, change.Data);
                    break;
                case ChangeKind.Message:
                    Push(PlayoutKind.Message, time, null, change.DataKind, change.Data);
                    break;
                case ChangeKind.Missed:
                    Push(PlayoutKind.Missed, time);
                    break;
            }
        }

        private SceneEntity Enter(ulong id, in EntityState state, double time)
        {
            var entity = new SceneEntity(id, state, entered++, Up);
            RenderState.Waiting.Enqueue(entity);
            states[id] = new InterpState(entity, state, time, tickSeconds, Up);
            Playout.Push(new PlayoutItem { Kind = PlayoutKind.Enter, Time = time, Entity = entity, Cost = PlayoutQueue.EntityBytes });
            return entity;
        }

        private void Leave(ulong id, LeaveReason reason, double time)
        {
            if (!states.TryGetValue(id, out InterpState interp))
            {
                return;
            }
            states.Remove(id);
            SceneEntity entity = interp.Entity;
            entity.Left = reason;
            if (reason == LeaveReason.Removed)
            {
                entity.Buffer.EndTime = time;
            }
            if (!HasOverflowed)
            {
                int cost = entity.Buffer.Keyframes * PlayoutQueue.KeyframeBytes;
                Playout.Push(new PlayoutItem { Kind = PlayoutKind.Leave, Time = time, Entity = entity, Cost = cost });
            }
        }

        private void DropPlayout()
        {
            (HasOverflowed, lostEvents, Playout) = (true, Playout.HasEvents, new PlayoutQueue());
            foreach (SceneEntity unshown in RenderState.Waiting.Where(entity => entity.Left == null))
            {
                states.Remove(unshown.Id);
            }
            RenderState.Waiting.Clear();
        }

        private void Refresh(ReplicaEntity held, double time)
        {
            bool isShown = states.TryGetValue(held.Id, out InterpState interp);
            SceneEntity entity = isShown ? interp.Entity : Enter(held.Id, held.State, time);
            if (isShown)
            {
                states[held.Id] = new InterpState(entity, held.State, time, tickSeconds, Up);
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

        private void PushTraits(SceneEntity entity, in EntityState state, double time) => Playout.Push(new PlayoutItem
        {
            Kind = PlayoutKind.Traits,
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
            Push(value.HasValue ? PlayoutKind.Block : PlayoutKind.ClearBlock, time, entity, (uint)id, value ?? default);

        private void Push(PlayoutKind kind, double time, SceneEntity? entity = null, uint number = 0,
            ArraySegment<byte> data = default) =>
            Playout.Push(new PlayoutItem { Kind = kind, Time = time, Entity = entity!, Number = number }, data);
    }
}
