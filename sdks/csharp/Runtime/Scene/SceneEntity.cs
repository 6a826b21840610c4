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
        /// <summary>Rises with each enter.</summary>
        internal readonly long Order;
        /// <summary>Set when its leave arrives, ahead of render time.</summary>
        internal LeaveReason? Left;
        private readonly UpAxis up;

        internal SceneEntity(ulong id, in EntityState state, long order, UpAxis up) =>
            (Id, Class, Parent, Order, this.up) = (id, state.Class, state.Parent, order, up);

        /// <summary>The game's id for it.</summary>
        public ulong Id { get; }

        /// <summary>The id of its class.</summary>
        public uint Class { get; internal set; }

        /// <summary>The id of its parent.</summary>
        public ulong? Parent { get; internal set; }

        /// <summary>It is the viewer's avatar, or was when it left.</summary>
        public bool IsAvatar { get; internal set; }

        /// <summary>In the world. An entity without a position is at the origin.</summary>
        public Pose3d Pose { get; internal set; }

        /// <summary>Relative to the parent, if there is one.</summary>
        public Pose3d LocalPose { get; internal set; }

        /// <summary>Radians about the world's up axis, from −π to π.</summary>
        public double Yaw => Pose.Yaw(up);

        /// <summary>Its lasting state.</summary>
        public Blocks Blocks { get; } = new();
    }
}
