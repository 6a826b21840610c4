#nullable enable

namespace Viewcast
{
    /// <summary>A queue that can be indexed from its front. It allocates only to grow.</summary>
    internal sealed class Ring<T>
    {
        private T[] items = System.Array.Empty<T>();
        private int front;

        public int Count { get; private set; }

        public ref T this[int index] => ref items[(front + index) & (items.Length - 1)];

        public void Add(in T item) => Insert(Count, item);

        public void Insert(int index, in T item)
        {
            if (Count == items.Length)
            {
                var larger = new T[Count == 0 ? 8 : 2 * Count];
                for (int i = 0; i < Count; i++)
                {
                    larger[i] = this[i];
                }
                items = larger;
                front = 0;
            }
            for (int i = Count; i > index; i--)
            {
                this[i] = this[i - 1];
            }
            this[index] = item;
            Count++;
        }

        public T TakeFirst()
        {
            T first = this[0];
            this[0] = default!;
            front = (front + 1) & (items.Length - 1);
            Count--;
            return first;
        }

        public void DropFirst(int count)
        {
            for (; count > 0; count--)
            {
                TakeFirst();
            }
        }

        public void Clear() => DropFirst(Count);
    }
}
