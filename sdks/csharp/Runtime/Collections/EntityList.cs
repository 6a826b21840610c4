#nullable enable

using System.Collections;
using System.Collections.Generic;

namespace Viewcast
{
    /// <summary>A live, read-only list. Unlike with an interface, <c>foreach</c> over it allocates nothing.</summary>
    public sealed class EntityList<T> : IReadOnlyList<T>
    {
        private readonly List<T> items;

        internal EntityList(List<T> items) => this.items = items;

        /// <inheritdoc/>
        public int Count => items.Count;

        /// <inheritdoc/>
        public T this[int index] => items[index];

        /// <summary>Returns a struct, so that <c>foreach</c> allocates nothing.</summary>
        public List<T>.Enumerator GetEnumerator() => items.GetEnumerator();

        IEnumerator<T> IEnumerable<T>.GetEnumerator() => GetEnumerator();

        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();
    }
}
