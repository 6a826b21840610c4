import { outOfRange, type Reader, truncated } from "./reader.js";

/** A coded number has at most this many bits. */
const NUMBER_BITS = 31;
/** A number's size is in unary below this, and from here on in `SIZE_BITS`. */
const UNARY_SIZES = 8;
const SIZE_BITS = 5;
/** Four bytes hold at least this many bits from any position in the first. */
const PEEK_BITS = 25;

/** The number nearest to zero that has the same `count` low bits, of which there are 1 to 32. */
export function wrap(value: number, count: number): number {
  return (value << (32 - count)) >> (32 - count);
}

export function unzigzag(number: number): number {
  return (number >> 1) ^ -(number & 1);
}

/** Reads the bits that end a record, lowest first. */
export class BitReader {
  /** What the bits stand for, which errors name. */
  readonly field: string;
  readonly #reader: Reader;
  readonly #view: DataView;
  readonly #end: number;
  #position: number;

  /** Starts at the reader's next byte. Call `finish` before using the reader again. */
  constructor(reader: Reader, field: string) {
    this.field = field;
    this.#reader = reader;
    this.#view = reader.view;
    this.#end = 8 * reader.view.byteLength;
    this.#position = 8 * reader.at;
  }

  /** Moves the reader past the bits and their padding. */
  finish(): void {
    this.#reader.at = (this.#position + 7) >>> 3;
  }

  /** Reads at most 31 bits. */
  unsigned(count: number): number {
    if (count > PEEK_BITS) return this.unsigned(16) | (this.unsigned(count - 16) << 16);
    const bits = this.#peek() & ((1 << count) - 1);
    this.#skip(count);
    return bits;
  }

  flag(): boolean {
    const bit = this.#peek() & 1;
    this.#skip(1);
    return bit !== 0;
  }

  /** Reads a number under 2^31, which is shortest if it fits in `order` bits. */
  number(order: number): number {
    const bits = this.#peek();
    // The extra bit caps the count of zeros.
    const marked = bits | (1 << UNARY_SIZES);
    const size = 31 - Math.clz32(marked & -marked);
    // This is 1 if the size implies a highest bit. A branch here would often be mispredicted.
    const highest = ~bits & 1;
    const rest = size - highest + order;
    if (size === UNARY_SIZES || size + rest >= PEEK_BITS) return this.#longNumber(size, order);
    this.#skip(size + 1 + rest);
    return ((bits >> (size + 1)) & ((1 << rest) - 1)) | (highest << rest);
  }

  signed(order: number): number {
    return unzigzag(this.number(order));
  }

  #longNumber(zeros: number, order: number): number {
    this.#skip(Math.min(zeros + 1, UNARY_SIZES));
    const size = zeros < UNARY_SIZES ? zeros : this.unsigned(SIZE_BITS);
    if (size + order > NUMBER_BITS) throw outOfRange(this.field);
    if (size === 0) return this.unsigned(order);
    const rest = size - 1 + order;
    return (1 << rest) | this.unsigned(rest);
  }

  /** Only the low `PEEK_BITS` count. They are zeros beyond the message's end. */
  #peek(): number {
    const position = this.#position;
    if (position + 32 > this.#end) return this.#peekAtEnd();
    return this.#view.getInt32(position >> 3, true) >> (position & 7);
  }

  #peekAtEnd(): number {
    let bits = 0;
    for (let at = (this.#end >> 3) - 1; at >= this.#position >> 3; at--) {
      bits = (bits << 8) | this.#view.getUint8(at);
    }
    return bits >> (this.#position & 7);
  }

  #skip(count: number): void {
    this.#position += count;
    if (this.#position > this.#end) throw truncated(this.field);
  }
}
