#nullable enable

using System;

namespace Viewcast
{
    /// <summary>A position or a difference of two, in world units.</summary>
    public readonly struct Vector3d : IEquatable<Vector3d>
    {
        /// <summary>Makes a vector from its coordinates.</summary>
        public Vector3d(double x, double y, double z) => (X, Y, Z) = (x, y, z);

        /// <summary>The first coordinate.</summary>
        public double X { get; }

        /// <summary>The second coordinate.</summary>
        public double Y { get; }

        /// <summary>The third coordinate.</summary>
        public double Z { get; }

        /// <summary>The distance from the origin.</summary>
        public double Length => Math.Sqrt(X * X + Y * Y + Z * Z);

        /// <summary>The sum.</summary>
        public static Vector3d operator +(Vector3d a, Vector3d b) => new(a.X + b.X, a.Y + b.Y, a.Z + b.Z);

        /// <summary>The difference.</summary>
        public static Vector3d operator -(Vector3d a, Vector3d b) => new(a.X - b.X, a.Y - b.Y, a.Z - b.Z);

        /// <summary>Multiplies each coordinate.</summary>
        public static Vector3d operator *(Vector3d a, double by) => new(a.X * by, a.Y * by, a.Z * by);

        /// <summary>Divides each coordinate.</summary>
        public static Vector3d operator /(Vector3d a, double by) => new(a.X / by, a.Y / by, a.Z / by);

        /// <summary>Whether all coordinates are exactly equal.</summary>
        public static bool operator ==(Vector3d a, Vector3d b) => a.X == b.X && a.Y == b.Y && a.Z == b.Z;

        /// <summary>Whether any coordinate differs.</summary>
        public static bool operator !=(Vector3d a, Vector3d b) => !(a == b);

        /// <inheritdoc/>
        public bool Equals(Vector3d other) => (X, Y, Z).Equals((other.X, other.Y, other.Z));

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is Vector3d other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => (X, Y, Z).GetHashCode();

        /// <inheritdoc/>
        public override string ToString() => FormattableString.Invariant($"({X:0.###}, {Y:0.###}, {Z:0.###})");
    }
}
