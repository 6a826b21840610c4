#nullable enable

using System;

namespace Viewcast
{
    /// <summary>A token bucket that keeps a connection's inputs within the limits of its welcome.</summary>
    internal sealed class InputAllowance
    {
        private readonly Welcome welcome;
        private double tokens, countedAt;

        public InputAllowance(Welcome welcome, double now)
        {
            this.welcome = welcome;
            tokens = welcome.InputsAtOnce;
            countedAt = now;
        }

        /// <summary>Takes a token for an input of this size, unless the relay would not accept it.</summary>
        public bool TryTake(int bytes, double now)
        {
            tokens = Math.Min(tokens + (now - countedAt) * welcome.InputsPerSecond, welcome.InputsPerSecond);
            countedAt = now;
            if (bytes > welcome.MaxInputBytes || tokens < 1)
            {
                return false;
            }
            tokens--;
            return true;
        }
    }
}
