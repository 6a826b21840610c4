#nullable enable

using System;
using System.Collections.Generic;

namespace Viewcast
{
    /// <summary>
    /// The entities that the client follows. Starts and stops come in any order, so they are merged into the list in
    /// batches, and never one by one.
    /// </summary>
    internal sealed class FollowedSet
    {
        private static readonly Comparison<ReplicaEntity> ByHandle = (a, b) => a.Handle.CompareTo(b.Handle);

        /// <summary>Both lists may have entities that are no longer followed, but none is listed twice.</summary>
        private readonly List<ReplicaEntity> sorted = new(), started = new();
        private int count;

        public void Start(ReplicaEntity entity)
        {
            count += entity.IsFollowed ? 0 : 1;
            entity.IsFollowed = true;
            if (!entity.IsListed)
            {
                entity.IsListed = true;
                started.Add(entity);
            }
        }

        public void Stop(ReplicaEntity entity)
        {
            count -= entity.IsFollowed ? 1 : 0;
            entity.IsFollowed = false;
            // Without this, frames that have no Motions could fill the lists with entities that have left.
            if (sorted.Count + started.Count > 2 * count)
            {
                DropStopped();
            }
        }

        /// <summary>The entities in rising order of handle. The list is valid until the next start or stop.</summary>
        public List<ReplicaEntity> InOrder()
        {
            if (sorted.Count + started.Count > count)
            {
                DropStopped();
            }
            started.Sort(ByHandle);
            int old = sorted.Count - 1, added = started.Count - 1;
            // Mono's AddRange allocates.
            foreach (ReplicaEntity entity in started)
            {
                sorted.Add(entity);
            }
            for (int to = sorted.Count - 1; added >= 0; to--)
            {
                sorted[to] = old >= 0 && sorted[old].Handle > started[added].Handle ? sorted[old--] : started[added--];
            }
            started.Clear();
            return sorted;
        }

        private static bool Unlist(ReplicaEntity entity)
        {
            entity.IsListed = entity.IsFollowed;
            return !entity.IsListed;
        }

        private void DropStopped()
        {
            sorted.RemoveAll(entity => Unlist(entity));
            started.RemoveAll(entity => Unlist(entity));
        }
    }
}
