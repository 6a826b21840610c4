/** Counts the bytes of the last whole second. */
export class ByteRate {
  #second = 0;
  #inThisSecond = 0;
  #inLastSecond = 0;

  add(bytes: number, now: number): void {
    this.at(now);
    this.#inThisSecond += bytes;
  }

  at(now: number): number {
    const second = Math.floor(now);
    if (second !== this.#second) {
      this.#inLastSecond = second === this.#second + 1 ? this.#inThisSecond : 0;
      this.#inThisSecond = 0;
      this.#second = second;
    }
    return this.#inLastSecond;
  }
}
