import { outOfRange, type Reader, truncated, unzigzag } from "./reader.js";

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

/** Reads the bits that end a record, lowest first. */
export class BitReader {
  /** What the bits stand for, which errors name. */
  readonly field: string;
  readonly #reader: Reader;
  readonly #view: DataView;
  // A field that starts as a number, and not as undefined, needs no check of its type when read.
  readonly #end: number = 0;
  #position = 0;

  /** Starts at the reader's next byte. Call `finish` before using the reader again. */
  constructor(reader: Reader, field: string) {
    this.field = field;
    this.#reader = reader;
    this.#view = reader.padded;
    this.#end = 8 * reader.message.length;
    this.#position = 8 * reader.at;
  }

  /** Leaves the reader after the bits and their padding. */
  finish(): void {
    this.#reader.at = (this.#position + 7) >> 3;
  }

  /** Reads at most 25 bits. */
  unsigned(count: number): number {
    const position = this.#position;
    if (position + count > this.#end) throw truncated(this.field);
    this.#position = position + count;
    return (this.#view.getInt32(position >> 3, true) >> (position & 7)) & ((1 << count) - 1);
  }

  /** Reads at most 31 bits. */
  wide(count: number): number {
    if (count <= PEEK_BITS) return this.unsigned(count);
    return this.unsigned(16) | (this.unsigned(count - 16) << 16);
  }

  /** Reads a number under 2^31, which is shortest if it fits in `order` bits. */
  number(order: number): number {
    const position = this.#position;
    const bits = this.#view.getInt32(position >> 3, true) >> (position & 7);
    // The extra bit caps the count of zeros.
    const marked = bits | (1 << UNARY_SIZES);
    const size = 31 - Math.clz32(marked & -marked);
    // This is 1 if the size implies a highest bit. A branch here would often be mispredicted.
    const highest = ~bits & 1;
    const rest = size - highest + order;
    const length = size + 1 + rest;
    if (size === UNARY_SIZES || length > PEEK_BITS || position + length > this.#end) {
      return this.#longNumber(order);
    }
    this.#position = position + length;
    return ((bits >> (size + 1)) & ((1 << rest) - 1)) | (highest << rest);
  }

  signed(order: number): number {
    return unzigzag(this.number(order));
  }

  #longNumber(order: number): number {
    let size = 0;
    while (size < UNARY_SIZES && !this.unsigned(1)) size++;
    if (size === UNARY_SIZES) size = this.unsigned(SIZE_BITS);
    if (size + order > NUMBER_BITS) throw outOfRange(this.field);
    if (size === 0) return this.wide(order);
    const rest = size - 1 + order;
    return (1 << rest) | this.wide(rest);
  }
}
