#nullable enable

using System.Collections.Generic;

namespace Viewcast
{
    /// <summary>The entities as they are at render time.</summary>
    internal sealed class RenderState
    {
        /// <summary>A world allows 8 ancestors. This bound only guards against a relay that breaks that rule.</summary>
        public const int MaxAncestors = 32;

        private static readonly Comparer<SceneEntity> ByOrder =
            Comparer<SceneEntity>.Create((a, b) => a.Order.CompareTo(b.Order));

        private readonly Dictionary<ulong, SceneEntity> byId = new();
        /// <summary>The replica's avatar, and the one that is drawn, which may have left the replica.</summary>
        private SceneEntity? avatar, shownAvatar;

        /// <summary>The entities to draw, in the order that they entered.</summary>
        public List<SceneEntity> Shown { get; } = new();

        /// <summary>The entities whose enter is not due yet, in order.</summary>
        public Queue<SceneEntity> Waiting { get; } = new();

        public SceneEntity? Avatar => shownAvatar is { IsAvatar: true } ? shownAvatar : null;

        public SceneEntity? Find(ulong? id) =>
            id is ulong key && byId.TryGetValue(key, out SceneEntity entity) ? entity : null;

        /// <summary>An avatar that has left stays one while it is drawn, so that a player sees their death.</summary>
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

        /// <summary>Poses an entity at an item's time, so that an explosion is drawn where it happened.</summary>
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

        /// <summary>Sets the world pose, from the ancestors' poses at this time or else their drawn ones.</summary>
        private void Compose(SceneEntity entity, double? time)
        {
            Pose3d pose = entity.LocalPose;
            SceneEntity? above = Find(entity.Parent);
            for (int depth = 0; depth < MaxAncestors && above != null; depth++, above = Find(above.Parent))
            {
                pose = (time is double then ? above.Buffer.PoseAt(then) : above.LocalPose).Compose(pose);
            }
            entity.Pose = pose;
        }
    }
}
