#nullable enable

using System;

namespace Viewcast
{
    internal enum CueKind : byte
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
    internal struct Cue
    {
        public CueKind Kind;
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
    internal sealed class Script
    {
        /// <summary>
        /// What a cue, an entity, and a point on the track of one that has left count for, beside their data.
        /// </summary>
        public const int CueBytes = 64, EntityBytes = 512, PointBytes = 256;
        /// <summary>
        /// Twice what a relay sends in one tick at most. A game that is not drawing comes to it in the end.
        /// </summary>
        private const int MaxBytes = 16 << 20;

        private readonly Ring<Cue> cues = new();
        private readonly ByteQueue data = new();
        private long bytes;
        /// <summary>How many at the front are due whatever the time.</summary>
        private int overdue;
        /// <summary>How many at the front are of frames that no further frame continues.</summary>
        private int complete;

        public bool IsOverfull => bytes > MaxBytes;

        /// <summary>Whether it holds anything that cannot be worked out from the replica.</summary>
        public bool HasNews
        {
            get
            {
                for (int i = 0; i < cues.Count; i++)
                {
                    if (cues[i].Kind is CueKind.Event or CueKind.Message or CueKind.Missed)
                    {
                        return true;
                    }
                }
                return false;
            }
        }

        public void Push(Cue cue, ArraySegment<byte> cueData = default)
        {
            cue.DataLength = cueData.Count;
            cue.Cost += CueBytes + cueData.Count;
            bytes += cue.Cost;
            data.Push(cueData);
            cues.Add(cue);
        }

        public void EndFrame() => complete = cues.Count;

        /// <summary>Makes everything so far due.</summary>
        public void Hurry() => overdue = complete = cues.Count;

        /// <summary>The data is valid until the next push.</summary>
        public bool TakeDue(double? time, out Cue cue, out ArraySegment<byte> cueData)
        {
            if (complete == 0 || !(overdue > 0 || cues[0].Time <= time))
            {
                (cue, cueData) = (default, default);
                return false;
            }
            cue = cues.TakeFirst();
            cueData = data.Pop(cue.DataLength);
            bytes -= cue.Cost;
            (overdue, complete) = (Math.Max(overdue - 1, 0), complete - 1);
            return true;
        }
    }
}
