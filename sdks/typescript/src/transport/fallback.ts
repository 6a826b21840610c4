// Races transports, each with a head start on the next. Only the winner is sent anything.

import { describe } from "../describe.js";
import type { Dial, Pins, Transport, TransportListener } from "../transport.js";

/** Blocked UDP often gives no error, only silence. */
const HEAD_START_SECONDS = 2;

/** Throws only if the platform refuses every dial. */
export function race(dials: Dial[], listener: TransportListener, pins: Pins): Transport {
  const [first, ...rest] = dials as [Dial, ...Dial[]];
  if (rest.length === 0) return first(listener, pins);
  try {
    return new Race(listener, pins, first, rest);
  } catch {
    // The first transport was refused, as when a browser's WebTransport cannot pin certificates.
    return race(rest, listener, pins);
  }
}

class Race implements Transport {
  readonly failures: string[] = [];
  readonly #listener: TransportListener;
  readonly #pins: Pins;
  readonly #running = new Set<Transport>();
  readonly #waiting: Dial[];
  #headStart: ReturnType<typeof setTimeout> | undefined;
  /** The transport that opened first, and until then the one that started first. */
  #leader: Transport;
  #isDecided = false;
  #doubtsToken = false;

  constructor(listener: TransportListener, pins: Pins, first: Dial, rest: Dial[]) {
    this.#listener = listener;
    this.#pins = pins;
    this.#waiting = rest;
    this.#leader = this.#start(first);
  }

  get name(): Transport["name"] {
    return this.#leader.name;
  }

  get unsentBytes(): number {
    return this.#leader.unsentBytes;
  }

  get repeatInput(): Transport["repeatInput"] {
    return this.#leader.repeatInput;
  }

  send(message: Uint8Array<ArrayBuffer>): void {
    this.#leader.send(message);
  }

  close(): void {
    this.#stopAllBut(undefined);
  }

  #start(dial: Dial): Transport {
    const listener: TransportListener = {
      ...this.#listener,
      opened: () => {
        if (!this.#running.has(transport)) return;
        this.#leader = transport;
        this.#stopAllBut(transport);
        this.#listener.opened();
      },
      failed: (reason, detail, doubtsToken = false) => {
        if (!this.#running.delete(transport)) return;
        transport.close();
        this.#doubtsToken ||= doubtsToken;
        if (this.#isDecided) this.#listener.failed(reason, detail);
        else this.#lost(`${transport.name}: ${detail}`);
      },
    };
    const transport = dial(listener, this.#pins);
    this.#running.add(transport);
    this.#headStart = setTimeout(() => this.#startNext(), HEAD_START_SECONDS * 1000);
    return transport;
  }

  #startNext(): void {
    clearTimeout(this.#headStart);
    const next = this.#waiting.shift();
    try {
      if (next) this.#start(next);
    } catch (error) {
      this.failures.push(`fallback: ${describe(error)}`);
      this.#startNext();
    }
  }

  #lost(failure: string): void {
    this.failures.push(failure);
    this.#startNext();
    if (this.#running.size > 0) return;
    this.#listener.failed("network", this.failures.join("; "), this.#doubtsToken);
  }

  #stopAllBut(winner: Transport | undefined): void {
    this.#isDecided = true;
    clearTimeout(this.#headStart);
    for (const transport of this.#running) {
      if (transport === winner) continue;
      this.#running.delete(transport);
      transport.close();
    }
  }
}
