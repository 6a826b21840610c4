/** A relay uses the lowest handles that are free, but a faulty one could make an array huge. */
const ARRAY_HANDLES = 2 ** 16;

/** A map by handle. Finding a low one takes a fraction of a `Map`'s time. */
export class HandleTable<T> {
  readonly #all = new Map<number, T>();
  readonly #low: (T | undefined)[] = [];

  get(handle: number): T | undefined {
    return handle < ARRAY_HANDLES ? this.#low[handle] : this.#all.get(handle);
  }

  set(handle: number, value: T): void {
    this.#all.set(handle, value);
    if (handle < ARRAY_HANDLES) this.#low[handle] = value;
  }

  delete(handle: number): void {
    this.#all.delete(handle);
    if (handle < ARRAY_HANDLES) this.#low[handle] = undefined;
  }

  values(): Iterable<T> {
    return this.#all.values();
  }
}
