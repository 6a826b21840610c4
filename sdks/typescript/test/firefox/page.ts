// Runs in Firefox. It plays over WebTransport, stops reading the stream, and reports what happens.

import { Client } from "../../src/index.js";

/** The test fills these in when it bundles this. */
declare const RELAY_URL: string;
declare const TOKEN: string;

let isStalled = false;
let hasDialledWebSocket = false;
let reporting: Promise<unknown> = Promise.resolve();

function report(text: string): void {
  const body = JSON.stringify({ text, seconds: performance.now() / 1000 });
  reporting = reporting.then(() => fetch("/report", { method: "POST", body }));
}

// On a busy machine either transport could win a race, so each is refused when it is not its turn.
class StallingWebTransport extends WebTransport {
  constructor(url: string, options: WebTransportOptions) {
    if (isStalled && !hasDialledWebSocket) report("WebTransport has the head start again");
    if (isStalled) throw new Error("no longer");
    super(url, options);
  }

  override async createBidirectionalStream(): Promise<WebTransportBidirectionalStream> {
    const { readable, writable } = await super.createBidirectionalStream();
    const valve = new TransformStream<Uint8Array>({
      transform: (chunk, next) => (isStalled ? new Promise(() => undefined) : next.enqueue(chunk)),
    });
    return { readable: readable.pipeThrough(valve), writable };
  }
}

class LateWebSocket extends WebSocket {
  constructor(url: string) {
    if (!isStalled) throw new Error("not yet");
    super(url);
    hasDialledWebSocket = true;
  }
}

const client = new Client({
  url: RELAY_URL,
  token: TOKEN,
  WebTransport: StallingWebTransport,
  WebSocket: LateWebSocket,
});
client.on("disconnected", ({ reason, detail }) => report(`${reason}: ${detail}`));
client.on("connected", ({ datagrams }) => {
  report(`connected over ${client.transport} ${datagrams ? "with" : "without"} datagrams`);
  client.sendInput(new TextEncoder().encode(client.transport));
});
client.on("inputAck", ({ state }) => {
  report(new TextDecoder().decode(state));
  const x = () => client.scene.replica.avatar?.position?.[0] ?? NaN;
  const start = x();
  const watching = setInterval(() => {
    if (!(x() > start + 0.5)) return;
    clearInterval(watching);
    report("the avatar walks");
    isStalled = true;
  }, 10);
});
setInterval(() => client.update(0.02), 20);
