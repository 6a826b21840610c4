import type { Dial } from "../transport.js";

/** The part of the standard WebSocket that the client uses. The `ws` package has it too. */
interface WebSocketLike {
  binaryType: string;
  readonly bufferedAmount: number;
  send(data: Uint8Array<ArrayBuffer>): void;
  close(): void;
  addEventListener(
    type: "open" | "message" | "error" | "close",
    listener: (event: object) => void,
  ): void;
}

/** The class must implement the whole standard, as later versions may use more of it. */
export type WebSocketConstructor = new (url: string) => WebSocketLike;

/** `advice` is appended to the failure's detail if the socket never opens. */
export function webSocketDial(Socket: WebSocketConstructor, url: string, advice?: string): Dial {
  return (listener) => {
    const socket = new Socket(url);
    socket.binaryType = "arraybuffer";
    let hasOpened = false;
    const fail = (cause: string): void =>
      listener.failed("network", advice && !hasOpened ? `${cause} (${advice})` : cause);
    socket.addEventListener("open", () => {
      hasOpened = true;
      listener.opened();
    });
    socket.addEventListener("message", ({ data }: { data?: unknown }) => {
      if (typeof data === "string") listener.failed("malformed", "the relay sent a text message");
      else listener.received(new Uint8Array(data as ArrayBuffer));
    });
    socket.addEventListener("error", ({ message }: { message?: string }) => {
      // Browsers give no message, as they do not tell a page why a socket failed.
      fail(message || "the WebSocket failed");
    });
    socket.addEventListener("close", () => fail("the WebSocket closed"));
    return {
      name: "websocket",
      get unsentBytes() {
        return socket.bufferedAmount;
      },
      send: (message) => socket.send(message),
      close: () => socket.close(),
    };
  };
}
