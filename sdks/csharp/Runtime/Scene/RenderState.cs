#nullable enable

using System.Collections.Generic;

namespace Viewcast
{
    /// <summary>The entities as the game is shown them.</summary>
    internal sealed class RenderState
    {
        /// <summary>A world allows 8. The bound is for a relay that breaks that.</summary>
        public const int MaxAncestors = 32;

        private static readonly Comparer<SceneEntity> ByOrder =
            Comparer<SceneEntity>.Create((a, b) => a.Order.CompareTo(b.Order));

        private readonly Dictionary<ulong, SceneEntity> byId = new();
        /// <summary>The replica's avatar, and the one that is drawn, which may have left the replica.</summary>
        private SceneEntity? avatar, shownAvatar;

        /// <summary>In the order that they entered.</summary>
        public List<SceneEntity> Shown { get; } = new();

        /// <summary>Those whose enter is not due yet, in order.</summary>
        public Queue<SceneEntity> Waiting { get; } = new();

        public SceneEntity? Avatar => shownAvatar is { IsAvatar: true } ? shownAvatar : null;

        public SceneEntity? Find(ulong? id) =>
            id is ulong key && byId.TryGetValue(key, out SceneEntity entity) ? entity : null;

        /// <summary>One that has left stays the avatar while it is drawn, so that a player sees their end.</summary>
        public void SetAvatar(SceneEntity? entity)
        {
            if (avatar != null)
            {
                avatar.IsAvatar = avatar.Left != null;
            }
            avatar = entity;
            if (entity != null)
            {
                entity.IsAvatar = true;
                shownAvatar = Find(entity.Id) == entity ? entity : shownAvatar;
            }
        }

        public void ShowNext()
        {
            SceneEntity entity = Waiting.Dequeue();
            Shown.Add(entity);
            byId[entity.Id] = entity;
            shownAvatar = entity.IsAvatar ? entity : shownAvatar;
        }

        public void Remove(SceneEntity entity)
        {
            Shown.RemoveAt(Shown.BinarySearch(entity, ByOrder));
            byId.Remove(entity.Id);
            if (shownAvatar == entity)
            {
                shownAvatar = Find(avatar?.Id) == avatar ? avatar : null;
            }
        }

        public int Depth(SceneEntity entity)
        {
            SceneEntity? above = entity;
            int depth = 0;
            while (depth < MaxAncestors && (above = Find(above.Parent)) != null)
            {
                depth++;
            }
            return depth;
        }

        /// <summary>Puts an entity where it was at a cue's time, so that an explosion is where it happened.</summary>
        public void Place(SceneEntity entity, double time)
        {
            entity.LocalPose = entity.Buffer.PoseAt(time);
            Compose(entity, time);
        }

        /// <summary>Moves every entity to the timeline's time.</summary>
        public void Advance(in TimeStep step)
        {
            foreach (SceneEntity entity in Shown)
            {
                entity.LocalPose = entity.Buffer.Advance(step);
            }
            foreach (SceneEntity entity in Shown)
            {
                Compose(entity, null);
            }
        }

        /// <summary>With its ancestors as they were at a time, or as they are drawn.</summary>
        private void Compose(SceneEntity entity, double? time)
        {
            Pose3d pose = entity.LocalPose;
            SceneEntity? above = entity;
            for (int depth = 0; depth < MaxAncestors && (above = Find(above.Parent)) != null; depth++)
            {
                pose = (time is double then ? above.Buffer.PoseAt(then) : above.LocalPose).Compose(pose);
            }
            entity.Pose = pose;
        }
    }
}
