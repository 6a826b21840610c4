/** Silence is counted in pings, not seconds, so that a suspended app does not wake to a timeout. */
export const MAX_UNANSWERED = 10;
/** A datagram that follows this many unanswered pings shows a live link with a stalled stream. */
const STALL_PINGS = 3;
/**
 * So does one that is this many frames ahead. A busy stream that stalls shows only this sign, as
 * the relay stops sending datagrams within about a second once acks are overdue.
 */
const STALL_FRAMES = 5;
/** A pong that takes this long spans a suspension of the app, and says nothing about the link. */
const MAX_ROUND_TRIP_SECONDS = 10;
/** A pong is not measured if this many pings were sent after the one that it answers. */
const REMEMBERED = 64;

/** Measures the round trip, and notices a relay that has gone silent. */
export class Heartbeat {
  /** A moving average in seconds, or undefined until the first pong. */
  roundTrip: number | undefined;
  /** Datagrams have gone on arriving while the stream was silent. */
  streamHasStalled = false;
  readonly #sentAt = new Map<number, number>();
  #sent = 0;
  #unanswered = 0;

  get relayIsSilent(): boolean {
    return this.#unanswered >= MAX_UNANSWERED;
  }

  heardMessage(): void {
    this.#unanswered = 0;
    this.streamHasStalled = false;
  }

  /** A datagram answers no ping, or it would hide a stream that has stalled. */
  heardDatagram(framesAhead: number): void {
    this.streamHasStalled ||= this.#unanswered >= STALL_PINGS || framesAhead >= STALL_FRAMES;
  }

  /** Records that a ping is sent now, and returns its number. */
  next(now: number): number {
    this.#unanswered++;
    this.#sent++;
    this.#sentAt.set(this.#sent, now);
    this.#sentAt.delete(this.#sent - REMEMBERED);
    return this.#sent;
  }

  answered(number: number, now: number): void {
    const sentAt = this.#sentAt.get(number);
    if (sentAt === undefined) return;
    this.#sentAt.delete(number);
    const sample = now - sentAt;
    if (sample >= MAX_ROUND_TRIP_SECONDS) return;
    const mean = this.roundTrip ?? sample;
    this.roundTrip = mean + (sample - mean) / 8;
  }
}
