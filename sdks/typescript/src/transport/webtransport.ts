// One stream for the messages, and datagrams beside it.

import { join } from "../bytes.js";
import { describe } from "../describe.js";
import type { Dial, Transport, TransportListener } from "../transport.js";
import { Splitter, withLength } from "../wire/lengths.js";
import { ProtocolError } from "../wire/reader.js";

const REPEATED_INPUTS = 8;
/** Datagrams queued behind this many would be stale by the time that they were sent. */
const MAX_UNSENT_DATAGRAMS = 8;
/** By default a browser may buffer one datagram for a busy page, and a tick can have dozens. */
const MAX_WAITING_DATAGRAMS = 256;
/** How long the last inputs have to reach the relay after `close`. */
const LINGER_SECONDS = 3;

interface Source {
  getReader(): { read(): Promise<{ done: boolean; value?: Uint8Array | undefined }> };
}

interface Writer {
  write(bytes: Uint8Array): Promise<void>;
  close(): Promise<void>;
}

interface Sink {
  getWriter(): Writer;
}

/** The part of the standard WebTransport that the client uses. */
interface WebTransportLike {
  readonly ready: Promise<unknown>;
  readonly closed: Promise<unknown>;
  readonly datagrams: {
    readonly readable: Source;
    readonly maxDatagramSize: number;
    // The standard has renamed the writable and the buffer's size, so browsers have either name.
    createWritable?(): Sink;
    readonly writable?: Sink;
    incomingMaxBufferedDatagrams?: number;
    incomingHighWaterMark?: number;
  };
  createBidirectionalStream(): Promise<{ readonly readable: Source; readonly writable: Sink }>;
  close(): void;
}

/** The class must implement the whole standard, as later versions may use more of it. */
export type WebTransportConstructor = new (
  url: string,
  options: { serverCertificateHashes?: { algorithm: string; value: Uint8Array<ArrayBuffer> }[] },
) => WebTransportLike;

export function webTransportDial(Session: WebTransportConstructor, url: string): Dial {
  return (listener, pins) => {
    const serverCertificateHashes = pins.map((value) => ({ algorithm: "sha-256", value }));
    const isPinned = pins.length > 0;
    const session = new Session(url, isPinned ? { serverCertificateHashes } : {});
    return new SessionTransport(session, listener, isPinned);
  };
}

class SessionTransport implements Transport {
  readonly name = "webtransport";
  unsentBytes = 0;
  readonly #session: WebTransportLike;
  readonly #listener: TransportListener;
  readonly #isPinned: boolean;
  #stream: Writer | undefined;
  #datagrams: Writer | undefined;
  #unsentDatagrams = 0;
  /** The latest inputs, oldest first, each prefixed with its length. */
  readonly #inputs: Uint8Array[] = [];
  #hasReceived = false;
  #closed = false;
  #linger: ReturnType<typeof setTimeout> | undefined;

  constructor(session: WebTransportLike, listener: TransportListener, isPinned: boolean) {
    this.#session = session;
    this.#listener = listener;
    this.#isPinned = isPinned;
    const fail = (error: unknown): void => this.#fail(error);
    void session.closed
      .then(() => fail("the WebTransport session closed"), fail)
      .then(() => this.#abort());
    this.#run().catch(fail);
  }

  send(message: Uint8Array): void {
    const bytes = withLength(message);
    this.unsentBytes += bytes.length;
    this.#stream?.write(bytes).then(() => (this.unsentBytes -= bytes.length), ignore);
  }

  readonly repeatInput = (input: Uint8Array): void => {
    const inputs = this.#inputs;
    inputs.push(withLength(input));
    const room = this.#session.datagrams.maxDatagramSize;
    const size = (): number => inputs.reduce((sum, { length }) => sum + length, 0);
    while (inputs.length > REPEATED_INPUTS || size() > room) inputs.shift();
    if (inputs.length === 0 || this.#unsentDatagrams === MAX_UNSENT_DATAGRAMS) return;
    this.#unsentDatagrams++;
    void this.#datagrams
      ?.write(join(inputs))
      .catch(ignore)
      .then(() => this.#unsentDatagrams--);
  };

  /**
   * Closing the session would discard what the relay has not read yet. So this finishes the stream,
   * and the relay closes the session when it has read to the end.
   */
  close(): void {
    if (this.#closed) return;
    // Before the welcome there is no input to save, and a late hello would evict the next session.
    if (!this.#stream || !this.#hasReceived) return this.#abort();
    this.#closed = true;
    this.#linger = setTimeout(() => this.#abort(), LINGER_SECONDS * 1000);
    this.#stream.close().catch(() => this.#abort());
  }

  #abort(): void {
    this.#closed = true;
    clearTimeout(this.#linger);
    try {
      this.#session.close();
    } catch {
      // Some implementations refuse to close a session that has failed.
    }
  }

  async #run(): Promise<void> {
    await this.#session.ready;
    const { readable, writable } = await this.#session.createBidirectionalStream();
    if (this.#closed) return;
    const { datagrams } = this.#session;
    if ("incomingMaxBufferedDatagrams" in datagrams) {
      datagrams.incomingMaxBufferedDatagrams = MAX_WAITING_DATAGRAMS;
    } else {
      datagrams.incomingHighWaterMark = MAX_WAITING_DATAGRAMS;
    }
    this.#datagrams = (datagrams.createWritable?.() ?? datagrams.writable)?.getWriter();
    this.#stream = writable.getWriter();
    this.#listener.opened();
    await Promise.all([
      this.#readMessages(readable),
      this.#read(datagrams.readable, (datagram) => this.#listener.receivedDatagram(datagram)),
    ]);
  }

  async #readMessages(stream: Source): Promise<void> {
    const splitter = new Splitter();
    await this.#read(stream, (chunk) => {
      this.#hasReceived = true;
      for (const message of splitter.split(chunk)) this.#listener.received(message);
    });
    if (splitter.isMidMessage) throw new ProtocolError("the stream ends inside a message");
    throw new Error("the WebTransport stream ended");
  }

  async #read(source: Source, take: (bytes: Uint8Array) => void): Promise<void> {
    const reader = source.getReader();
    for (;;) {
      const { value } = await reader.read();
      if (!value || this.#closed) return;
      take(value);
    }
  }

  #fail(error: unknown): void {
    if (this.#closed) return;
    this.#abort();
    const reason = error instanceof ProtocolError ? "malformed" : "network";
    // A relay that has restarted has another certificate, and cannot be reached to say so.
    this.#listener.failed(reason, describe(error), this.#isPinned && !this.#stream);
  }
}

/** Write errors are ignored: the relay stops reading when it closes, and its Close says why. */
function ignore(): void {}
