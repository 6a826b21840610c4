#nullable enable

using System;
using System.Collections.Generic;

namespace Viewcast
{
    /// <summary>The entities that one connection holds, as last received.</summary>
    public sealed class Replica
    {
        /// <summary>Twice what a relay allows in a whole world by default.</summary>
        private const int MaxEntities = 2_000_000;
        private const int MaxBlockBytes = 1 << 30;
        /// <summary>Bounds the search for a cycle. A world allows 8, but a view can mix old and new parents.</summary>
        private const int MaxAncestors = 256;
        private const int MaxRateShift = 7;

        private readonly double stepsPerUnit;
        private readonly List<ReplicaEntity> entities = new();
        private readonly Dictionary<uint, ReplicaEntity> bySlot = new();
        private readonly Dictionary<ulong, ReplicaEntity> byId = new();
        private ulong sequence;
        private long blockBytes;
        private bool failed;

        /// <summary>An empty replica for the connection that got this welcome.</summary>
        public Replica(Welcome welcome) : this(welcome.Precision) { }

        internal Replica(double precision)
        {
            stepsPerUnit = 1 / precision;
            Entities = new EntityList<ReplicaEntity>(entities);
        }

        private enum Tag : byte
        {
            Enter = 0x01,
            Traits,
            ClearBlocks,
            Wake,
            Rest,
            Rate,
            Event,
            LeaveRemoved,
            LeaveOutOfView,
            Message,
            Missed,
            InputAck,
            Avatar,
            Block = 0x40,
            Motion = 0x80,
        }

        /// <summary>Every entity in view, in no particular order.</summary>
        public EntityList<ReplicaEntity> Entities { get; }

        /// <summary>The viewer's avatar, while it is in view.</summary>
        public ReplicaEntity? Avatar { get; private set; }

        /// <summary>Whether the first view is complete. Once true, it stays true.</summary>
        public bool IsSynced { get; private set; }

        /// <summary>The last input that the game simulated.</summary>
        public InputAck? InputAck { get; private set; }

        internal ChangeLog Log { get; } = new();

        /// <summary>The entity with this id, if it is in view.</summary>
        public ReplicaEntity? Find(ulong id) => byId.TryGetValue(id, out ReplicaEntity entity) ? entity : null;

        /// <summary>Applies the connection's next frame, given as a whole message.</summary>
        /// <exception cref="ProtocolException">
        /// The records before the faulty one have applied, and later frames are refused: end the connection.
        /// </exception>
        public FrameHeader Apply(ArraySegment<byte> frame)
        {
            if (failed)
            {
                throw new ProtocolException("an earlier frame was refused");
            }
            failed = true;
            var fields = MessageReader.Open(frame, MessageKind.Frame);
            var header = new FrameHeader(ref fields);
            sequence++;
            if (header.Sequence != sequence)
            {
                throw new ProtocolException($"frame {header.Sequence} came where frame {sequence} was due");
            }
            Log.StartFrame();
            while (!fields.AtEnd)
            {
                ApplyRecord((Tag)fields.Byte("tag"), ref fields);
            }
            IsSynced |= header.Synced;
            failed = false;
            return header;
        }

        /// <summary>Each record is read whole before any of it applies.</summary>
        private void ApplyRecord(Tag tag, ref MessageReader fields)
        {
            switch (tag)
            {
                case >= Tag.Motion:
                    Move(fields.Varint32("slot"), new Motion((byte)tag, ref fields));
                    break;
                case >= Tag.Block:
                    SetBlock(fields.Varint32("slot"), tag - Tag.Block, fields.Bytes("block"));
                    break;
                case Tag.Enter:
                    Enter(fields.Varint32("slot"), fields.Varint("entity id"), fields.Varint32("class"),
                        fields.Varint32("parent"));
                    break;
                case Tag.Traits:
                    SetTraits(fields.Varint32("slot"), fields.Varint32("class"), fields.Varint32("parent"));
                    break;
                case Tag.ClearBlocks:
                    ClearBlocks(fields.Varint32("slot"), fields.Varint("block mask"));
                    break;
                case Tag.Wake:
                    SetMoving(fields.Varint32("slot"), true, fields.Varint("wake time"));
                    break;
                case Tag.Rest:
                    SetMoving(fields.Varint32("slot"), false, fields.Varint("rest time"));
                    break;
                case Tag.Rate:
                    SetRate(fields.Varint32("slot"), fields.Byte("rate"));
                    break;
                case Tag.Event:
                    AddEvent(fields.Varint32("slot"), fields.Varint32("event kind"), fields.Bytes("event data"));
                    break;
                case Tag.LeaveRemoved or Tag.LeaveOutOfView:
                    LeaveReason reason = tag == Tag.LeaveRemoved ? LeaveReason.Removed : LeaveReason.OutOfView;
                    Leave(fields.Varint32("slot"), reason);
                    break;
                case Tag.Message:
                    Log.Add(ChangeKind.Message, 0, fields.Varint32("message kind"), fields.Bytes("message data"));
                    break;
                case Tag.Missed:
                    Log.Add(ChangeKind.Missed);
                    break;
                case Tag.InputAck:
                    SetInputAck(fields.Varint("input sequence"), fields.Bytes("input state"));
                    break;
                case Tag.Avatar:
                    Avatar = AtOptional(fields.Varint32("avatar"));
                    break;
                default:
                    throw ProtocolException.UnknownRecord((byte)tag);
            }
        }

        private ReplicaEntity At(uint slot) => bySlot.TryGetValue(slot, out ReplicaEntity entity)
            ? entity
            : throw new ProtocolException($"slot {slot} holds no entity");

        private ReplicaEntity? AtOptional(uint slotPlusOne) => slotPlusOne == 0 ? null : At(slotPlusOne - 1);

        private void Enter(uint slot, ulong id, uint classId, uint parentSlot)
        {
            if (bySlot.ContainsKey(slot))
            {
                throw new ProtocolException($"slot {slot} entered twice");
            }
            if (byId.ContainsKey(id))
            {
                throw new ProtocolException($"entity {id} entered twice");
            }
            CheckLimit(entities.Count + 1, MaxEntities, "entities");
            var entity = new ReplicaEntity(id) { Index = entities.Count };
            entity.State.Class = classId;
            entity.AttachTo(AtOptional(parentSlot));
            bySlot.Add(slot, entity);
            byId.Add(id, entity);
            entities.Add(entity);
            Log.Enter(entity);
        }

        private void SetTraits(uint slot, uint classId, uint parentSlot)
        {
            ReplicaEntity entity = At(slot);
            ReplicaEntity? parent = AtOptional(parentSlot);
            if (parent != entity.ParentEntity)
            {
                ReplicaEntity? ancestor = parent;
                for (int depth = 1; ancestor != null; depth++, ancestor = ancestor.ParentEntity)
                {
                    if (ancestor == entity)
                    {
                        throw new ProtocolException($"entity {entity.Id} would be its own ancestor");
                    }
                    CheckLimit(depth, MaxAncestors, "ancestors of one entity");
                }
                entity.AttachTo(parent);
                // The new parent must not be reported ahead of its own enter.
                if (parent?.Entered > entity.Open)
                {
                    entity.Open = 0;
                }
                Log.Update(entity).NewParent = true;
            }
            if (classId != entity.Class)
            {
                entity.State.Class = classId;
                Log.Update(entity).NewClass = true;
            }
        }

        private void Move(uint slot, in Motion motion)
        {
            ReplicaEntity entity = At(slot);
            bool placed = entity.Position.HasValue;
            (long x, long y, long z) = motion.Steps;
            PackedRotation rotation = motion.Rotation;
            if (!motion.IsAbsolute)
            {
                if (!placed)
                {
                    throw new ProtocolException($"entity {entity.Id} has no position to add a delta to");
                }
                x += entity.Steps.X;
                y += entity.Steps.Y;
                z += entity.Steps.Z;
                rotation = rotation.Kind == RotationKind.None ? entity.State.Rotation : rotation;
            }
            if (Math.Max(Math.Abs(x), Math.Max(Math.Abs(y), Math.Abs(z))) > Motion.MaxSteps)
            {
                throw new ProtocolException($"entity {entity.Id} is beyond the largest coordinate");
            }
            bool moved = motion.IsTeleport || !placed || (x, y, z) != entity.Steps;
            bool turned = !rotation.Is(entity.State.Rotation);
            if (moved || turned)
            {
                entity.Steps = (x, y, z);
                entity.State.Position = new Vector3d(x / stepsPerUnit, y / stepsPerUnit, z / stepsPerUnit);
                entity.State.Rotation = rotation;
                ref Change change = ref Log.Update(entity);
                change.NewPosition |= moved;
                change.NewRotation |= turned;
                change.Teleport |= motion.IsTeleport;
            }
        }

        private void SetBlock(uint slot, int id, ArraySegment<byte> value)
        {
            ReplicaEntity entity = At(slot);
            if (!entity.Blocks.TryGet(id, out ArraySegment<byte> old) || !ByteArrays.Same(old, value))
            {
                blockBytes -= entity.Blocks.AllocatedBytes;
                entity.Blocks.Set(id, value);
                blockBytes += entity.Blocks.AllocatedBytes;
                CheckLimit(blockBytes, MaxBlockBytes, "bytes of blocks");
                Log.UpdateBlock(entity, id, value);
            }
        }

        private void ClearBlocks(uint slot, ulong mask)
        {
            ReplicaEntity entity = At(slot);
            mask &= entity.Blocks.Mask;
            for (int id = 0; mask != 0; id++, mask >>= 1)
            {
                if ((mask & 1) != 0)
                {
                    entity.Blocks.Clear(id);
                    Log.UpdateBlock(entity, id, null);
                }
            }
        }

        /// <summary>Logs a change even if the state is the same, as it may have flipped in skipped ticks.</summary>
        private void SetMoving(uint slot, bool moving, ulong microsAgo)
        {
            ReplicaEntity entity = At(slot);
            entity.State.Moving = moving;
            ref Change change = ref Log.Update(entity);
            if (moving)
            {
                change.WokeMicrosAgo = microsAgo;
            }
            else
            {
                change.RestedMicrosAgo = microsAgo;
            }
        }

        private void SetRate(uint slot, byte shift)
        {
            ReplicaEntity entity = shift <= MaxRateShift ? At(slot) : throw ProtocolException.OutOfRange("rate");
            if (shift != entity.State.RateShift)
            {
                entity.State.RateShift = shift;
                Log.Update(entity).NewRate = true;
            }
        }

        private void AddEvent(uint slot, uint kind, ArraySegment<byte> data)
        {
            ReplicaEntity entity = At(slot);
            entity.Open = 0;
            Log.Add(ChangeKind.Event, entity.Id, kind, data);
        }

        private void SetInputAck(ulong inputSequence, ArraySegment<byte> state) =>
            InputAck = Viewcast.InputAck.Overwrite(InputAck, inputSequence, state);

        private void Leave(uint slot, LeaveReason reason)
        {
            ReplicaEntity entity = At(slot);
            if (entity.Children > 0)
            {
                throw new ProtocolException($"entity {entity.Id} left before its children");
            }
            ReplicaEntity last = entities[entities.Count - 1];
            entities[entity.Index] = last;
            last.Index = entity.Index;
            entities.RemoveAt(entities.Count - 1);
            bySlot.Remove(slot);
            byId.Remove(entity.Id);
            entity.AttachTo(null);
            blockBytes -= entity.Blocks.AllocatedBytes;
            Avatar = Avatar == entity ? null : Avatar;
            Log.Add(ChangeKind.Leave, entity.Id).Reason = reason;
        }

        private static void CheckLimit(long count, int limit, string what)
        {
            if (count > limit)
            {
                throw new ProtocolException($"the view has more than {limit} {what}");
            }
        }
    }
}
