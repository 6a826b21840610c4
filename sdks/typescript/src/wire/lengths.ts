// Length-prefixed framing, for a transport that does not keep messages apart.

import { join } from "../bytes.js";
import { ProtocolError, Reader } from "./reader.js";

const MAX_MESSAGE_BYTES = 16 << 20;
const MAX_VARINT_BYTES = 10;

export function checkLength(length: number): void {
  if (length > MAX_MESSAGE_BYTES) {
    throw new ProtocolError(`a message of ${length} bytes is over ${MAX_MESSAGE_BYTES}`);
  }
}

export function encodeVarint(value: number): number[] {
  const bytes: number[] = [];
  for (; value >= 0x80; value = Math.floor(value / 128)) bytes.push((value % 128) | 0x80);
  return [...bytes, value];
}

export function withLength(message: Uint8Array): Uint8Array {
  return join([encodeVarint(message.length), message]);
}

/** Finds the messages in a stream, however it is cut into chunks. */
export class Splitter {
  /** The bytes so far of the next message's length. */
  #prefix: number[] = [];
  #length: number | undefined;
  /** An incomplete message. It grows as bytes arrive, so a false length allocates nothing. */
  #partial = new Uint8Array();
  #filled = 0;

  get isMidMessage(): boolean {
    return this.#prefix.length > 0;
  }

  /** @throws {ProtocolError} After yielding the messages before the fault. */
  *split(chunk: Uint8Array): Generator<Uint8Array> {
    for (let at = 0; at < chunk.length;) {
      if (this.#length === undefined) {
        this.#prefix.push(chunk[at] ?? 0);
        at++;
        this.#length = this.#readLength();
      }
      if (this.#length === undefined) continue;
      const part = chunk.subarray(at, at + this.#length - this.#filled);
      at += part.length;
      const message = part.length === this.#length ? part : this.#gather(part, this.#length);
      if (!message) return;
      this.#prefix = [];
      this.#length = undefined;
      yield message;
    }
  }

  /** Returns the length once its prefix is whole. */
  #readLength(): number | undefined {
    if (this.#prefix.length < MAX_VARINT_BYTES && (this.#prefix.at(-1) ?? 0) >= 0x80) return;
    const length = new Reader(Uint8Array.from(this.#prefix)).varint("length");
    checkLength(length);
    return length;
  }

  /** Returns the message once it is whole. */
  #gather(part: Uint8Array, length: number): Uint8Array | undefined {
    const filled = this.#filled + part.length;
    if (filled > this.#partial.length) {
      const grown = new Uint8Array(Math.min(2 * filled, length));
      grown.set(this.#partial);
      this.#partial = grown;
    }
    const message = this.#partial;
    message.set(part, this.#filled);
    this.#filled = filled;
    if (filled < length) return undefined;
    this.#partial = new Uint8Array();
    this.#filled = 0;
    return message;
  }
}
