#nullable enable

namespace Viewcast
{
    /// <summary>Why an entity left. Later versions may add reasons.</summary>
    public enum LeaveReason
    {
        /// <summary>The game removed the entity while it was in view.</summary>
        Removed,
        /// <summary>The entity left for any other cause, which includes hiding and a new connection.</summary>
        OutOfView,
    }
}
