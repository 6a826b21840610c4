/** Counted in pings, not seconds, so that a suspended app does not wake to a false alarm. */
export const MAX_UNANSWERED = 10;
/** A pong later than this many pings is not measured. */
const REMEMBERED = 64;

/** Measures the round trip, and notices a relay that has gone silent. */
export class Heartbeat {
  /** Seconds, smoothed; undefined until the first pong. */
  roundTrip: number | undefined;
  readonly #sentAt = new Map<number, number>();
  #sent = 0;
  #sentInSilence = 0;

  get relayIsSilent(): boolean {
    return this.#sentInSilence >= MAX_UNANSWERED;
  }

  heardFromRelay(): void {
    this.#sentInSilence = 0;
  }

  /** The number of a ping that leaves now. */
  next(now: number): number {
    this.#sentInSilence++;
    this.#sentAt.set(++this.#sent, now);
    this.#sentAt.delete(this.#sent - REMEMBERED);
    return this.#sent;
  }

  answered(number: number, now: number): void {
    const sentAt = this.#sentAt.get(number);
    if (sentAt === undefined) return;
    this.#sentAt.delete(number);
    const sample = now - sentAt;
    const mean = this.roundTrip ?? sample;
    this.roundTrip = mean + (sample - mean) / 8;
  }
}
