// Transports that hold messages back, for the sliders. A real game leaves this out.

import type { WebSocketConstructor, WebTransportConstructor } from "viewcast-client";

/** `delayMillis` is asked once for each message, in either direction. */
export function delayedWebSocket(delayMillis: () => number): WebSocketConstructor {
  return class extends EventTarget {
    binaryType = "arraybuffer";
    readonly #socket: WebSocket;
    readonly #outbound = lane(delayMillis);

    constructor(url: string) {
      super();
      this.#socket = new WebSocket(url);
      this.#socket.binaryType = "arraybuffer";
      const inbound = lane(delayMillis);
      for (const type of ["open", "message", "error", "close"]) {
        this.#socket.addEventListener(type, ({ data }: Event & { data?: unknown }) => {
          inbound(() => this.dispatchEvent(new MessageEvent(type, { data })));
        });
      }
    }

    get bufferedAmount(): number {
      return this.#socket.bufferedAmount;
    }

    send(data: Uint8Array<ArrayBuffer>): void {
      this.#outbound(() => {
        if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(data);
      });
    }

    close(): void {
      this.#outbound(() => this.#socket.close());
    }
  };
}

/** The same, if the browser has WebTransport. Jitter reorders its datagrams. */
export function delayedWebTransport(
  delayMillis: () => number,
): WebTransportConstructor | undefined {
  if (!("WebTransport" in globalThis)) return undefined;
  const unordered: Hold = (action) => lane(delayMillis)(action);

  return class extends WebTransport {
    readonly #inbound = lane(delayMillis);

    constructor(url: string, options: WebTransportOptions) {
      super(url, options);
      const datagrams: WebTransportDatagramDuplexStream & { createWritable?(): WritableStream } =
        this.datagrams;
      const writable = delayWrites(datagrams.createWritable?.() ?? datagrams.writable, unordered);
      Object.defineProperties(datagrams, {
        readable: { value: delayReads(datagrams.readable, unordered) },
        createWritable: { value: () => writable },
      });
      // The end must not overtake the relay's last message.
      const closed = this.closed.finally(() => new Promise<void>(this.#inbound));
      Object.defineProperty(this, "closed", { value: closed });
    }

    override async createBidirectionalStream(): Promise<WebTransportBidirectionalStream> {
      const { readable, writable } = await super.createBidirectionalStream();
      return {
        readable: delayReads(readable, this.#inbound),
        writable: delayWrites(writable, lane(delayMillis)),
      };
    }
  };
}

function delayReads(source: ReadableStream, hold: Hold): ReadableStream {
  return new ReadableStream({
    start(controller) {
      const write = (chunk: unknown): void => hold(() => controller.enqueue(chunk));
      source.pipeTo(new WritableStream({ write })).catch(leaveToSession);
    },
  });
}

function delayWrites(sink: WritableStream, hold: Hold): WritableStream {
  const writer = sink.getWriter();
  return new WritableStream({
    write: (chunk) => hold(() => void writer.write(chunk).catch(leaveToSession)),
    close: () => hold(() => void writer.close().catch(leaveToSession)),
  });
}

function leaveToSession(): void {
  // Its `closed` reports the failure.
}

type Hold = (action: () => void) => void;

/** Runs each action after its delay, but never ahead of an earlier one: a stream keeps order. */
function lane(delayMillis: () => number): Hold {
  let last = Promise.resolve();
  return (action) => {
    const millis = delayMillis();
    const due = millis > 0 ? new Promise((resolve) => setTimeout(resolve, millis)) : undefined;
    last = last.then(() => due).then(action);
  };
}
