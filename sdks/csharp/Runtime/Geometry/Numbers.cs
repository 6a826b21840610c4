#nullable enable

using System;

namespace Viewcast
{
    internal static class Numbers
    {
        public static bool IsFinite(double value) => !double.IsNaN(value) && !double.IsInfinity(value);

        public static double Clamp(double value, double low, double high) => Math.Min(Math.Max(value, low), high);

        /// <summary>Returns 0 for a negative value and for NaN.</summary>
        public static double AtLeastZero(double value) => value > 0 ? value : 0;
    }
}
