// The changes that have arrived, waiting in order for their render time.

import type { LeaveReason } from "../snapshot.js";
import type { RenderEntity } from "./render-state.js";

/** Twice what a relay sends in one tick at most. A game that is not drawing comes to it in the end. */
const MAX_BYTES = 16 << 20;
/** What a cue, an entity, and a point on the track of one that has left count for, beside their data. */
const ITEM_BYTES = 64;
export const ENTITY_BYTES = 512;
export const KEYFRAME_BYTES = 256;

export type Action =
  | { type: "enter"; actor: RenderEntity }
  | {
      type: "traits";
      actor: RenderEntity;
      class: number | undefined;
      parent: bigint | null | undefined;
    }
  | { type: "block"; actor: RenderEntity; block: number; data: Uint8Array | null }
  | { type: "event"; actor: RenderEntity; kind: number; data: Uint8Array }
  | { type: "leave"; actor: RenderEntity; reason: LeaveReason }
  | { type: "message"; kind: number; data: Uint8Array }
  | { type: "missed" };

export interface PlayoutItem {
  readonly time: number;
  readonly action: Action;
  readonly bytes: number;
  next: PlayoutItem | undefined;
}

export class PlayoutQueue {
  // A linked list, because shifting a long array takes time in proportion to its length.
  #first: PlayoutItem | undefined;
  #last: PlayoutItem | undefined;
  #count = 0;
  #bytes = 0;
  /** How many at the front are due whatever the time. */
  #overdue = 0;
  /** How many at the front are of frames that no further frame continues. */
  #complete = 0;

  /** `dataBytes` is the memory that is held until it is played. */
  push(time: number, action: Action, dataBytes = 0): void {
    const item = { time, action, bytes: ITEM_BYTES + dataBytes, next: undefined };
    if (this.#last) this.#last.next = item;
    else this.#first = item;
    this.#last = item;
    this.#count++;
    this.#bytes += item.bytes;
  }

  endFrame(): void {
    this.#complete = this.#count;
  }

  /** Makes everything so far due. */
  flush(): void {
    this.#overdue = this.#complete = this.#count;
  }

  nextDue(time: number | undefined): PlayoutItem | undefined {
    const item = this.#first;
    if (!item || this.#complete === 0) return undefined;
    if (this.#overdue > 0) this.#overdue--;
    else if (time === undefined || item.time > time) return undefined;
    this.#first = item.next;
    if (!item.next) this.#last = undefined;
    this.#count--;
    this.#complete--;
    this.#bytes -= item.bytes;
    return item;
  }

  get isOverfull(): boolean {
    return this.#bytes > MAX_BYTES;
  }

  /** Whether it holds anything that cannot be worked out from the replica. */
  get hasEvents(): boolean {
    for (let item = this.#first; item; item = item.next) {
      if (["event", "message", "missed"].includes(item.action.type)) return true;
    }
    return false;
  }
}
