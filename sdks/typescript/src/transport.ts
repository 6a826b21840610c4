// Whole messages to and from the relay. The connection does not know what carries them.

export interface Transport {
  /** Bytes that were sent and have not left this machine yet. */
  readonly unsentBytes: number;
  send(message: Uint8Array): void;
  close(): void;
}

export interface TransportListener {
  opened(): void;
  received(message: Uint8Array): void;
  failed(reason: "network" | "malformed", detail: string): void;
}

/** Starts connecting. It throws if trying again cannot help, and never calls the listener at once. */
export type Dial = (listener: TransportListener) => Transport;

/** The part of the standard WebSocket that the client uses. The `ws` package has it too. */
export interface WebSocketLike {
  binaryType: string;
  readonly bufferedAmount: number;
  send(data: Uint8Array): void;
  close(): void;
  addEventListener(
    type: "open" | "message" | "error" | "close",
    listener: (event: object) => void,
  ): void;
}

export type WebSocketConstructor = new (url: string) => WebSocketLike;

export function webSocketDial(address: string | URL, given?: WebSocketConstructor): Dial {
  const url = watchUrl(String(address));
  const Socket = given ?? (globalThis as { WebSocket?: WebSocketConstructor }).WebSocket;
  if (!Socket) {
    throw new TypeError(
      "there is no global WebSocket here (Node has one from version 22): " +
        'pass a constructor, such as the "ws" package\'s, as the WebSocket option',
    );
  }
  return (listener) => {
    const socket = new Socket(url);
    socket.binaryType = "arraybuffer";
    socket.addEventListener("open", () => listener.opened());
    socket.addEventListener("message", ({ data }: { data?: unknown }) => {
      if (typeof data === "string") listener.failed("malformed", "the relay sent a text message");
      else listener.received(new Uint8Array(data as ArrayBuffer));
    });
    socket.addEventListener("error", ({ message }: { message?: string }) => {
      // Browsers do not tell a page why.
      listener.failed("network", message || "the WebSocket failed");
    });
    socket.addEventListener("close", () => listener.failed("network", "the WebSocket closed"));
    return {
      get unsentBytes() {
        return socket.bufferedAmount;
      },
      send: (message) => socket.send(message),
      close: () => socket.close(),
    };
  };
}

function watchUrl(address: string): string {
  let url: URL | undefined;
  try {
    url = new URL(address);
  } catch {
    // Reported below, with what is expected.
  }
  if (url?.protocol !== "ws:" && url?.protocol !== "wss:") {
    throw new TypeError(`"${address}" is not a relay's URL, such as ws://127.0.0.1:7401`);
  }
  if (url.pathname === "/") url.pathname = "/v1/watch";
  return url.href;
}
