// Races two transports, of which the first has a head start. Only the winner is sent anything.

import { describe } from "../describe.js";
import type { Dial, Pins, Transport, TransportListener } from "../transport.js";

/** Blocked UDP often gives no error, only silence. */
const HEAD_START_SECONDS = 2;

export function withFallback(preferred: Dial, fallback: Dial): Dial {
  return (listener, pins, fallbackLeads) => {
    const [first, second] = fallbackLeads ? [fallback, preferred] : [preferred, fallback];
    try {
      return new Race(listener, pins, first, second);
    } catch {
      // The first transport was refused, as when a browser's WebTransport cannot pin certificates.
      return second(listener, pins);
    }
  };
}

class Race implements Transport {
  readonly failures: string[] = [];
  readonly #listener: TransportListener;
  readonly #pins: Pins;
  readonly #running = new Set<Transport>();
  readonly #headStart: ReturnType<typeof setTimeout>;
  /** Starts the second transport. This is cleared once it has been used. */
  #second: Dial | undefined;
  /** The transport that opened first, and until then the one with the head start. */
  #leader: Transport;
  #isDecided = false;
  #doubtsToken = false;

  constructor(listener: TransportListener, pins: Pins, first: Dial, second: Dial) {
    this.#listener = listener;
    this.#pins = pins;
    this.#second = second;
    this.#leader = this.#start(first);
    this.#headStart = setTimeout(() => this.#startSecond(), HEAD_START_SECONDS * 1000);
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

  send(message: Uint8Array): void {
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
    return transport;
  }

  #startSecond(): void {
    const second = this.#second;
    this.#second = undefined;
    clearTimeout(this.#headStart);
    try {
      if (second) this.#start(second);
    } catch (error) {
      this.failures.push(`fallback: ${describe(error)}`);
    }
  }

  #lost(failure: string): void {
    this.failures.push(failure);
    this.#startSecond();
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
