#nullable enable

using System;
using System.Collections.Generic;
using System.Linq;

namespace Viewcast
{
    /// <summary>
    /// Routes a frame's motion to the interpolation buffers, and the rest to the playout queue. The queue overflows if
    /// the game stops drawing. It is then dropped, and the game is later told the difference between what it last saw
    /// and the replica.
    /// </summary>
    internal sealed class SnapshotRouter
    {
        /// <summary>The state of each entity of the replica, by id, as of the changes routed so far.</summary>
        private readonly Dictionary<ulong, InterpState> states = new();
        private long entered;
        private Times times;
        private bool lostEvents;

        public RenderState RenderState { get; } = new();

        public PlayoutQueue Playout { get; private set; } = new();

        public WorldParams Params { get; private set; }

        public bool HasOverflowed { get; private set; }

        public double NewestTime => times.Sent;

        public void Route(ChangeLog log, FrameHeader header, double time, double? oldest)
        {
            times.Sent = time;
            times.Oldest = oldest;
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
                    RouteChange(log, change, time);
                }
                if (Playout.IsOverfull)
                {
                    DropPlayout();
                }
            }
            if (header.More)
            {
                return;
            }
            Playout.EndFrame();
            if (header.Partial)
            {
                times.Partial = time;
            }
            else
            {
                times.Complete = time;
            }
        }

        /// <summary>Marks the replica's avatar in the render state, if the render state has that entity.</summary>
        public void FollowAvatar(Replica replica) => RenderState.SetAvatar(Find(replica.Avatar?.Id)?.Entity);

        /// <summary>The game's clock has gone back to this time, so all earlier timestamps are meaningless.</summary>
        public void Restart(double time)
        {
            Playout.Flush();
            times = default;
            foreach (SceneEntity entity in RenderState.Shown.Concat(RenderState.Waiting))
            {
                entity.Buffer.Restart(time);
            }
        }

        /// <summary>Makes every entity of the old connection leave at once, children first.</summary>
        public void Reconnect(Replica old, WorldParams parameters)
        {
            // After a malformed frame the replica is ahead of the states, so it is used only for the order.
            foreach (ulong id in states.Keys.OrderByDescending(id => Depth(old.Find(id))).ThenBy(id => id).ToList())
            {
                Leave(id, LeaveReason.OutOfView, NewestTime);
            }
            Playout.Flush();
            Params = parameters;
            times = default;
        }

        /// <summary>After an overflow, queues the difference between the render state and the replica.</summary>
        public void CatchUp(Replica replica)
        {
            if (lostEvents)
            {
                Push(PlayoutKind.Missed, NewestTime);
            }
            HasOverflowed = false;
            IEnumerable<SceneEntity> gone = RenderState.Shown.Where(e => e.Left != null);
            foreach (SceneEntity entity in gone.OrderByDescending(Depth).ThenBy(e => e.Id))
            {
                Push(PlayoutKind.Leave, NewestTime, entity);
            }
            foreach (ReplicaEntity received in replica.Entities.OrderBy(Depth).ThenBy(e => e.Id))
            {
                Refresh(received, NewestTime);
            }
            FollowAvatar(replica);
            Playout.Flush();
        }

        private static int Depth(ReplicaEntity? entity) => Depth(entity?.ParentEntity, e => e.ParentEntity);

        private int Depth(SceneEntity shown) => Depth(RenderState.Find(shown.Parent), e => RenderState.Find(e.Parent));

        private static int Depth<T>(T? parent, Func<T, T?> parentOf) where T : class
        {
            int depth = 0;
            for (; parent != null && depth < RenderState.MaxAncestors; depth++)
            {
                parent = parentOf(parent);
            }
            return depth;
        }

        private InterpState? Find(ulong? id) =>
            id is ulong key && states.TryGetValue(key, out InterpState state) ? state : null;

        private void RouteChange(ChangeLog log, in Change change, double time)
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
                case ChangeKind.Update when Find(change.Id) is InterpState interp:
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
                case ChangeKind.Event when Find(change.Id) is InterpState interp:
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
            var entity = new SceneEntity(id, entered, Params.Up) { Class = state.Class, Parent = state.Parent };
            entered++;
            RenderState.Waiting.Enqueue(entity);
            states[id] = new InterpState(entity, state, time, Params);
            Push(PlayoutKind.Enter, time, entity, cost: PlayoutQueue.EntityBytes);
            return entity;
        }

        private void Leave(ulong id, LeaveReason reason, double time)
        {
            if (Find(id)?.Entity is not SceneEntity entity)
            {
                return;
            }
            states.Remove(id);
            entity.Left = reason;
            if (reason == LeaveReason.Removed)
            {
                entity.Buffer.EndTime = time;
            }
            if (!HasOverflowed)
            {
                Push(PlayoutKind.Leave, time, entity, cost: entity.Buffer.Keyframes * PlayoutQueue.KeyframeBytes);
            }
        }

        private void DropPlayout()
        {
            HasOverflowed = true;
            lostEvents = Playout.HasEvents;
            Playout = new PlayoutQueue();
            foreach (SceneEntity unshown in RenderState.Waiting.Where(entity => entity.Left == null))
            {
                states.Remove(unshown.Id);
            }
            RenderState.Waiting.Clear();
        }

        private void Refresh(ReplicaEntity received, double time)
        {
            bool isShown = states.ContainsKey(received.Id);
            SceneEntity entity = Find(received.Id)?.Entity ?? Enter(received.Id, received.State, time);
            states[received.Id] = new InterpState(entity, received.State, time, Params);
            if (entity.Class != received.Class || entity.Parent != received.Parent)
            {
                PushTraits(entity, received.State, time);
            }
            for (int id = 0; id < Blocks.MaxCount; id++)
            {
                bool has = received.Blocks.TryGet(id, out ArraySegment<byte> value);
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

        private void PushTraits(SceneEntity entity, in EntityState state, double time) =>
            Push(PlayoutKind.Traits, time, entity, state.Class, parent: state.Parent);

        /// <summary>Sets a block that the entity enters with, and queues its event to follow the enter.</summary>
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
            ArraySegment<byte> data = default, ulong? parent = null, int cost = 0) =>
            Playout.Push(
                new() { Kind = kind, Time = time, Entity = entity!, Number = number, Parent = parent }, data, cost);
    }
}
