#nullable enable

using System;

namespace Viewcast
{
    /// <summary>Counts the bytes of the last whole second.</summary>
    internal sealed class ByteRate
    {
        private double second;
        private long inThisSecond, inLastSecond;

        public void Add(int bytes, double now)
        {
            At(now);
            inThisSecond += bytes;
        }

        public long At(double now)
        {
            double current = Math.Floor(now);
            if (current > second)
            {
                inLastSecond = current == second + 1 ? inThisSecond : 0;
                inThisSecond = 0;
                second = current;
            }
            return inLastSecond;
        }
    }
}
