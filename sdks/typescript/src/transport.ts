// Whole messages to and from the relay. The connection does not know what carries them.

/** What carries a connection. Later versions may add transports. */
export type TransportName = "webtransport" | "websocket";

/** The SHA-256 hashes of a development relay's certificates. */
export type Pins = Uint8Array<ArrayBuffer>[];

export interface Transport {
  readonly name: TransportName;
  /** Bytes that were sent and have not left this machine yet. */
  readonly unsentBytes: number;
  /** Why each way of connecting has failed so far, where there are several. */
  readonly failures?: readonly string[];
  send(message: Uint8Array<ArrayBuffer>): void;
  /** Sends an input again, in a datagram with the inputs before it. WebSocket lacks this. */
  readonly repeatInput?: ((input: Uint8Array) => void) | undefined;
  close(): void;
}

export interface TransportListener {
  opened(): void;
  received(message: Uint8Array): void;
  receivedDatagram(datagram: Uint8Array): void;
  /** `doubtsToken` means that the certificates which the token pins may be the cause. */
  failed(reason: "network" | "malformed", detail: string, doubtsToken?: boolean): void;
}

/**
 * Starts connecting. Throws if a retry cannot help, and never calls the listener synchronously.
 * With `fallbackLeads`, the fallback has the head start, if there is one.
 */
export type Dial = (listener: TransportListener, pins: Pins, fallbackLeads?: boolean) => Transport;
