/** The values of blocks that are not whole yet. */
export class Pieces {
  /** Each buffer doubles as it fills, because a list of tiny pieces would dwarf their bytes. */
  readonly #blocks = new Map<number, { buffer: Uint8Array; length: number }>();

  append(id: number, data: Uint8Array): void {
    let { buffer, length } = this.#blocks.get(id) ?? { buffer: new Uint8Array(), length: 0 };
    if (length + data.length > buffer.length) {
      const grown = new Uint8Array(Math.max(length + data.length, 2 * buffer.length));
      grown.set(buffer);
      buffer = grown;
    }
    buffer.set(data, length);
    length += data.length;
    this.#blocks.set(id, { buffer, length });
  }

  /** Returns each block that has had a piece, and leaves nothing set aside. */
  take(): [id: number, data: Uint8Array][] {
    const blocks = [...this.#blocks];
    this.#blocks.clear();
    return blocks.map(([id, { buffer, length }]) => [id, buffer.slice(0, length)]);
  }
}
