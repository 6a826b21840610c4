#nullable enable

namespace Viewcast
{
    /// <summary>Why an entity left. Later versions may add reasons.</summary>
    public enum LeaveReason
    {
        /// <summary>The game removed it, in this viewer's sight.</summary>
        Removed,
        /// <summary>Any other cause, hiding and a new connection included.</summary>
        OutOfView,
    }
}
