#nullable enable

using System;

namespace Viewcast
{
    internal enum PlayoutKind : byte
    {
        Enter,
        Traits,
        Block,
        ClearBlock,
        Event,
        Leave,
        Message,
        Missed,
    }

    /// <summary>One change that waits for its render time.</summary>
    internal struct PlayoutItem
    {
        public PlayoutKind Kind;
        public double Time;
        public SceneEntity Entity;
        /// <summary>A class, a block's id, or the kind of an event or a message.</summary>
        public uint Number;
        public ulong? Parent;
        public int DataLength;
        /// <summary>What it counts for in the script's bound.</summary>
        public int Cost;
    }

    /// <summary>The changes that have arrived, waiting in order for their render time.</summary>
    internal sealed class PlayoutQueue
    {
        /// <summary>
        /// What a cue, an entity, and a point on the track of one that has left count for, beside their data.
        /// </summary>
        public const int ItemBytes = 64, EntityBytes = 512, KeyframeBytes = 256;
        /// <summary>
        /// Twice what a relay sends in one tick at most. A game that is not drawing comes to it in the end.
        /// </summary>
        private const int MaxBytes = 16 << 20;

        private readonly Ring<PlayoutItem> items = new();
        private readonly ByteQueue data = new();
        private long bytes;
        /// <summary>How many at the front are due whatever the time.</summary>
        private int overdue;
        /// <summary>How many at the front are of frames that no further frame continues.</summary>
        private int complete;

        public bool IsOverfull => bytes > MaxBytes;

        /// <summary>Whether it holds anything that cannot be worked out from the replica.</summary>
        public bool HasEvents
        {
            get
            {
                for (int i = 0; i < items.Count; i++)
                {
                    if (items[i].Kind is PlayoutKind.Event or PlayoutKind.Message or PlayoutKind.Missed)
                    {
                        return true;
                    }
                }
                return false;
            }
        }

        public void Push(PlayoutItem item, ArraySegment<byte> itemData = default)
        {
            item.DataLength = itemData.Count;
            item.Cost += ItemBytes + itemData.Count;
            bytes += item.Cost;
            data.Push(itemData);
            items.Add(item);
        }

        public void EndFrame() => complete = items.Count;

        /// <summary>Makes everything so far due.</summary>
        public void Flush() => overdue = complete = items.Count;

        /// <summary>The data is valid until the next push.</summary>
        public bool TakeDue(double? time, out PlayoutItem item, out ArraySegment<byte> itemData)
        {
            if (complete == 0 || !(overdue > 0 || items[0].Time <= time))
            {
                (item, itemData) = (default, default);
                return false;
            }
            item = items.TakeFirst();
            itemData = data.Pop(item.DataLength);
            bytes -= item.Cost;
            (overdue, complete) = (Math.Max(overdue - 1, 0), complete - 1);
            return true;
        }
    }
}
