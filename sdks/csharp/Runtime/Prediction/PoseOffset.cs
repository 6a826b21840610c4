#nullable enable

namespace Viewcast
{
    /// <summary>A move and a turn in world axes. Unlike a parent's, the turn does not swing the position.</summary>
    internal readonly struct PoseOffset
    {
        public readonly Vector3d Move;
        public readonly Quaterniond Turn;

        public PoseOffset(Vector3d move, Quaterniond turn) => (Move, Turn) = (move, turn);

        public bool IsNone => Move == default && Turn.Is(Quaterniond.Identity);

        public static PoseOffset Between(in Pose3d from, in Pose3d to) =>
            new(to.Position - from.Position, (to.Rotation * from.Rotation.Inverse).Normalised());

        public Pose3d Apply(in Pose3d pose) => new(pose.Position + Move, Turn * pose.Rotation);

        public PoseOffset Plus(in PoseOffset other) => new(Move + other.Move, (Turn * other.Turn).Normalised());

        /// <summary>False for one that is not a number, which therefore snaps.</summary>
        public bool IsWithin(double distance, double radians) => Move.Length <= distance && Turn.Angle <= radians;
    }
}
