// Listens in on what the relay sends to a page, beneath the SDK.

import type { Page } from "playwright-core";
import { Splitter } from "../../../sdks/typescript/src/wire/lengths.js";

export interface Arrival {
  /** A whole message. */
  bytes: Buffer;
  isDatagram: boolean;
}

/** Only inside the page. */
declare const tapped: [isDatagram: boolean, chunk: number[]][];

/** Call it before the page loads. The function that it returns can read one connection. */
export async function tap(page: Page): Promise<() => Promise<Arrival[]>> {
  const overWebSocket: Arrival[] = [];
  page.on("websocket", (socket) => {
    socket.on("framereceived", ({ payload }) => {
      overWebSocket.push({ bytes: Buffer.from(payload), isDatagram: false });
    });
  });
  await page.addInitScript(tapWebTransport);
  return async () => {
    const splitter = new Splitter();
    const overWebTransport = (await page.evaluate(() => tapped)).flatMap(([isDatagram, chunk]) => {
      const messages = isDatagram ? [chunk] : [...splitter.split(Uint8Array.from(chunk))];
      return messages.map((message) => ({ bytes: Buffer.from(message), isDatagram }));
    });
    return [...overWebSocket, ...overWebTransport];
  };
}

/** The browser's tools do not show WebTransport's bytes, so this runs in the page. */
function tapWebTransport(): void {
  Object.assign(globalThis, { tapped: [] });
  for (const { prototype } of [WebTransportBidirectionalStream, WebTransportDatagramDuplexStream]) {
    const isDatagram = prototype === WebTransportDatagramDuplexStream.prototype;
    const original = Object.getOwnPropertyDescriptor(prototype, "readable");
    Object.defineProperty(prototype, "readable", {
      get() {
        const copier = new TransformStream<Uint8Array>({
          transform(chunk, controller) {
            tapped.push([isDatagram, [...chunk]]);
            controller.enqueue(chunk);
          },
        });
        return (original?.get?.call(this) as ReadableStream<Uint8Array>).pipeThrough(copier);
      },
    });
  }
}
