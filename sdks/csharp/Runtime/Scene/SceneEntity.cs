#nullable enable

namespace Viewcast
{
    /// <summary>
    /// An entity as it is at render time. It is one object from its enter to its leave; an id that enters again gets
    /// another.
    /// </summary>
    public sealed class SceneEntity
    {
        internal readonly InterpolationBuffer Buffer = new();
        /// <summary>The number of entities that entered before this one.</summary>
        internal readonly long Order;
        /// <summary>Why the entity left. This is set when the leave arrives, ahead of its render time.</summary>
        internal LeaveReason? Left;
        private readonly UpAxis up;

        internal SceneEntity(ulong id, long order, UpAxis up)
        {
            Id = id;
            Order = order;
            this.up = up;
        }

        /// <summary>The game's id for the entity.</summary>
        public ulong Id { get; }

        /// <summary>The id of its class.</summary>
        public uint Class { get; internal set; }

        /// <summary>The id of its parent.</summary>
        public ulong? Parent { get; internal set; }

        /// <summary>Whether the entity is the viewer's avatar, or was when it left.</summary>
        public bool IsAvatar { get; internal set; }

        /// <summary>The pose in world space. An entity without a position is at the origin.</summary>
        public Pose3d Pose { get; internal set; }

        /// <summary>The pose relative to the parent, if there is one.</summary>
        public Pose3d LocalPose { get; internal set; }

        /// <summary>Radians about the world's up axis, from −π to π.</summary>
        public double Yaw => Pose.Yaw(up);

        /// <summary>The entity's blocks of game-defined state.</summary>
        public Blocks Blocks { get; } = new();
    }
}
