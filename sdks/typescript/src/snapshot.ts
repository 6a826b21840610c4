// What a replica holds, and how one frame changed it.

import type { Quat, Vec3 } from "./geometry.js";
import type { FrameHeader } from "./wire/messages.js";

/** A yaw in radians about the up axis, or an orientation. */
export type Rotation = number | Quat;
export type LeaveReason = "removed" | "out_of_view";

/** An entity in view, as last received. */
export interface Entity {
  readonly id: bigint;
  readonly class: number;
  readonly parent: bigint | null;
  /** Relative to the parent, if there is one. An entity seen from everywhere may have none. */
  readonly position: Vec3 | null;
  readonly rotation: Rotation | null;
  readonly blocks: ReadonlyMap<number, Uint8Array>;
  /** It stands still, so a frame without its motion does not mean that it was skipped. */
  readonly atRest: boolean;
  /** While it moves, its motion comes once in this many ticks. */
  readonly intervalTicks: number;
}

/** The last input that the game simulated. */
export interface InputAck {
  readonly sequence: number;
  /** The game's exact state after that input. */
  readonly state: Uint8Array;
}

/** What changed in an entity, as whole values: `undefined` did not change, `null` was cleared. */
export interface Update {
  type: "update";
  id: bigint;
  /** @internal A key that is cheaper to look up than the id. */
  slot: number;
  class: number | undefined;
  parent: bigint | null | undefined;
  /** Always present in a teleport. */
  position: Vec3 | undefined;
  rotation: Rotation | null | undefined;
  /** Jump to the new position and rotation instead of interpolating. */
  teleport: boolean;
  blocks: Map<number, Uint8Array | null> | undefined;
  /** It left rest: it last stood still this long before the frame's time. */
  wokeMicrosAgo: number | undefined;
  /** It came to rest: it last moved this long before the frame's time. */
  restedMicrosAgo: number | undefined;
  intervalTicks: number | undefined;
}

/** One thing that happened in a frame. */
export type Change =
  | Update
  | { type: "enter"; entity: Entity; /** @internal */ slot: number }
  | { type: "event"; id: bigint; kind: number; data: Uint8Array; /** @internal */ slot: number }
  | { type: "leave"; id: bigint; reason: LeaveReason; /** @internal */ slot: number }
  | { type: "message"; kind: number; data: Uint8Array }
  | { type: "missed" };

/** What one frame or datagram changed. */
export interface Snapshot {
  /** A datagram has its own tick and time, and the last frame's sequence, `synced` and `partial`. */
  readonly header: FrameHeader;
  readonly datagram: boolean;
  /**
   * In order. An entity's records merge into its latest enter or update, unless that would take
   * them ahead of its event or of its new parent's enter.
   */
  readonly changes: readonly Change[];
}
