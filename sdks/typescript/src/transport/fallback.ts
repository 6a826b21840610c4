// Two transports in a race, where the first has a head start. Only the winner is ever sent anything.

import { describe } from "../describe.js";
import type { Dial, Transport, TransportListener } from "../transport.js";

/** Blocked UDP often gives no error, only silence. */
const HEAD_START_SECONDS = 2;

export function withFallback(preferred: Dial, fallback: Dial): Dial {
  return (listener, pins, fallbackLeads) => {
    const [first, second] = fallbackLeads ? [fallback, preferred] : [preferred, fallback];
    try {
      return new Race(
        listener,
        (heard) => first(heard, pins),
        (heard) => second(heard, pins),
      );
    } catch {
      // As when a browser has WebTransport, but cannot pin certificates.
      return second(listener, pins);
    }
  };
}

type Start = (listener: TransportListener) => Transport;

class Race implements Transport {
  readonly failures: string[] = [];
  readonly #listener: TransportListener;
  readonly #running = new Set<Transport>();
  readonly #headStart: ReturnType<typeof setTimeout>;
  /** Until it has been started, or is not needed. */
  #second: Start | undefined;
  /** The first, until one has opened. */
  #leader: Transport;
  #isDecided = false;
  #doubtsToken = false;

  constructor(listener: TransportListener, first: Start, second: Start) {
    this.#listener = listener;
    this.#second = second;
    this.#leader = this.#enter(first);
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

  #enter(start: Start): Transport {
    const transport = start({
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
    });
    this.#running.add(transport);
    return transport;
  }

  #startSecond(): void {
    const second = this.#second;
    this.#second = undefined;
    clearTimeout(this.#headStart);
    try {
      if (second) this.#enter(second);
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
