#nullable enable

namespace Viewcast
{
    /// <summary>A translation and a rotation in world axes. The rotation does not move the position.</summary>
    internal readonly struct PoseOffset
    {
        public readonly Vector3d Move;
        public readonly Quaterniond Turn;

        public PoseOffset(Vector3d move, Quaterniond turn) => (Move, Turn) = (move, turn);

        public static PoseOffset Between(in Pose3d from, in Pose3d to) =>
            new(to.Position - from.Position, (to.Rotation * from.Rotation.Inverse).Normalised());

        public Pose3d Apply(in Pose3d pose) => new(pose.Position + Move, Turn * pose.Rotation);

        public PoseOffset Plus(in PoseOffset other) => new(Move + other.Move, (Turn * other.Turn).Normalised());

        /// <summary>Returns false for an offset that contains NaN, so that such an offset snaps.</summary>
        public bool IsWithin(double distance, double radians) => Move.Length <= distance && Turn.Angle <= radians;
    }
}
