namespace Viewcast.Tests;

/// <summary>The game that the conformance vectors predict: it turns, then walks forwards.</summary>
internal readonly record struct Walker(double X, double Z, double Yaw)
{
    public static Predictor<Walker, (double Turn, double Distance)> Predictor(double tickRate) =>
        new(default, Step, walker => Pose3d.WithYaw(new(walker.X, 0, walker.Z), walker.Yaw, UpAxis.Y), new(tickRate));

    public static Walker Step(Walker walker, (double Turn, double Distance) input)
    {
        double yaw = walker.Yaw + input.Turn;
        return new(walker.X + input.Distance * Math.Sin(yaw), walker.Z + input.Distance * Math.Cos(yaw), yaw);
    }
}
