// The changes that have arrived, waiting in order for their render time.

import type { LeaveReason } from "../snapshot.js";
import type { Actor } from "./stage.js";

/** Twice what a relay sends in one tick at most. A game that is not drawing comes to it in the end. */
const MAX_BYTES = 16 << 20;
/** What a cue, an entity, and a point on the track of one that has left count for, beside their data. */
const CUE_BYTES = 64;
export const ENTITY_BYTES = 512;
export const POINT_BYTES = 256;

export type Action =
  | { type: "enter"; actor: Actor }
  | { type: "traits"; actor: Actor; class: number | undefined; parent: bigint | null | undefined }
  | { type: "block"; actor: Actor; block: number; data: Uint8Array | null }
  | { type: "event"; actor: Actor; kind: number; data: Uint8Array }
  | { type: "leave"; actor: Actor; reason: LeaveReason }
  | { type: "message"; kind: number; data: Uint8Array }
  | { type: "missed" };

export interface Cue {
  readonly time: number;
  readonly action: Action;
  readonly bytes: number;
  next: Cue | undefined;
}

export class Script {
  // A linked list, because shifting a long array takes time in proportion to its length.
  #first: Cue | undefined;
  #last: Cue | undefined;
  #count = 0;
  #bytes = 0;
  /** How many at the front are due whatever the time. */
  #overdue = 0;
  /** How many at the front are of frames that no further frame continues. */
  #complete = 0;

  /** `dataBytes` is the memory that is held until it is played. */
  push(time: number, action: Action, dataBytes = 0): void {
    const cue = { time, action, bytes: CUE_BYTES + dataBytes, next: undefined };
    if (this.#last) this.#last.next = cue;
    else this.#first = cue;
    this.#last = cue;
    this.#count++;
    this.#bytes += cue.bytes;
  }

  endFrame(): void {
    this.#complete = this.#count;
  }

  /** Makes everything so far due. */
  hurry(): void {
    this.#overdue = this.#complete = this.#count;
  }

  nextDue(time: number | undefined): Cue | undefined {
    const cue = this.#first;
    if (!cue || this.#complete === 0) return undefined;
    if (this.#overdue > 0) this.#overdue--;
    else if (time === undefined || cue.time > time) return undefined;
    this.#first = cue.next;
    if (!cue.next) this.#last = undefined;
    this.#count--;
    this.#complete--;
    this.#bytes -= cue.bytes;
    return cue;
  }

  get isOverfull(): boolean {
    return this.#bytes > MAX_BYTES;
  }

  /** Whether it holds anything that cannot be worked out from the replica. */
  get hasNews(): boolean {
    for (let cue = this.#first; cue; cue = cue.next) {
      if (["event", "message", "missed"].includes(cue.action.type)) return true;
    }
    return false;
  }
}
