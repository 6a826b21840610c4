// A fake WebTransport, on the platform's real streams.

import { setImmediate } from "node:timers/promises";
import type { WebTransportConstructor } from "viewcast-client";
import { varint } from "./frames.js";

export const prefixed = (...messages: ArrayLike<number>[]): number[] =>
  messages.flatMap((message) => varint(message.length).concat(Array.from(message)));

export function tokenWith(claims: unknown): string {
  return `head.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.signature`;
}

/** Both directions of a session's stream, or of its datagrams. */
export class FakeChannel {
  readonly sent: number[][] = [];
  /** Writes wait for this promise. */
  drained: Promise<void> | undefined;
  /** Runs when the client has closed its side, and all its writes have come through. */
  onFinished: (() => void) | undefined;
  relay!: ReadableStreamDefaultController<Uint8Array>;
  readonly readable = new ReadableStream<Uint8Array>({
    start: (relay) => void (this.relay = relay),
  });
  readonly writable = new WritableStream<Uint8Array>({
    write: (bytes) => {
      this.sent.push([...bytes]);
      return this.drained;
    },
    close: () => this.onFinished?.(),
  });

  async receive(...chunks: ArrayLike<number>[]): Promise<void> {
    for (const chunk of chunks) this.relay.enqueue(Uint8Array.from(chunk));
    await setImmediate();
  }

  /** Holds writes up until the returned function is called. */
  block(): () => Promise<void> {
    const { promise, resolve } = deferred();
    this.drained = promise;
    return () => {
      resolve();
      return setImmediate();
    };
  }
}

function deferred() {
  let settlers!: { resolve: () => void; reject: (error: Error) => void };
  const promise = new Promise<void>((resolve, reject) => (settlers = { resolve, reject }));
  return { promise, ...settlers };
}

export class FakeSession {
  readonly stream = new FakeChannel();
  readonly datagrams = Object.assign(new FakeChannel(), {
    maxDatagramSize: 100,
    incomingHighWaterMark: 1,
  });
  readonly #ready = deferred();
  readonly #closed = deferred();
  readonly ready = this.#ready.promise;
  readonly closed = this.#closed.promise;
  wasClosed = false;

  constructor(
    readonly url: string,
    readonly options: ConstructorParameters<WebTransportConstructor>[1],
  ) {
    // The relay closes a session once the client has finished its stream.
    this.stream.onFinished = this.#closed.resolve;
  }

  createBidirectionalStream(): Promise<FakeChannel> {
    return Promise.resolve(this.stream);
  }

  close(): void {
    this.wasClosed = true;
    this.#ready.reject(new Error("closed while connecting"));
    this.#closed.resolve();
  }

  open(): Promise<void> {
    this.#ready.resolve();
    return setImmediate();
  }

  fail(message: string): Promise<void> {
    for (const { reject } of [this.#ready, this.#closed]) reject(new Error(message));
    return setImmediate();
  }

  receive(...messages: ArrayLike<number>[]): Promise<void> {
    return this.stream.receive(prefixed(...messages));
  }
}
