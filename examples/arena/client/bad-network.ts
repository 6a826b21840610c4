// A WebSocket that holds messages back, for the sliders. A real game leaves this out.

import type { WebSocketConstructor } from "viewcast-client";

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
      this.#socket.close();
    }
  };
}

/** Runs each action after its delay, but never ahead of an earlier one: TCP keeps order. */
function lane(delayMillis: () => number): (action: () => void) => void {
  let last = Promise.resolve();
  return (action) => {
    const millis = delayMillis();
    const due = millis > 0 ? new Promise((resolve) => setTimeout(resolve, millis)) : undefined;
    last = last.then(() => due).then(action);
  };
}
