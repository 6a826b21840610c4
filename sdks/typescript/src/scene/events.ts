import type { Pose } from "../pose.js";
import type { InputAck, LeaveReason } from "../snapshot.js";

/** An entity as it is at render time. It is one object from its enter to its leave. */
export interface SceneEntity {
  readonly id: bigint;
  readonly class: number;
  readonly parent: bigint | null;
  /** In the world. An entity without a position is at the origin. */
  readonly pose: Pose;
  /** Relative to the parent, if there is one. */
  readonly localPose: Pose;
  /** Radians about the world's up axis, from −π to π. */
  readonly yaw: number;
  readonly blocks: ReadonlyMap<number, Uint8Array>;
  /** It is the viewer's avatar, or was when it left. */
  readonly isAvatar: boolean;
}

/**
 * What a game is told while a scene advances. What concerns the world comes at its render time, in
 * the order that it happened, and the entity is posed as it was then.
 */
export interface SceneEvents {
  /** It came into view. A `block` follows for each of its blocks. */
  enter: [entity: SceneEntity];
  /** Its class or its parent changed. */
  traits: [entity: SceneEntity];
  /** A block has a new value, or was cleared. */
  block: [entity: SceneEntity, block: number, data: Uint8Array | null];
  /** Something happened to it, once. After a pause `time` may be long past. */
  event: [entity: SceneEntity, kind: number, data: Uint8Array, time: number];
  leave: [entity: SceneEntity, reason: LeaveReason];
  /** From the game to this viewer alone. */
  message: [kind: number, data: Uint8Array, time: number];
  /** Events or messages were dropped here, because the client was too far behind. */
  missed: [];
  /**
   * The last input that the game has simulated, and the avatar's local pose after it. This does
   * not wait for render time.
   */
  inputAck: [ack: InputAck, pose: Pose | undefined];
}

export const SCENE_EVENTS: readonly (keyof SceneEvents)[] = [
  "enter",
  "traits",
  "block",
  "event",
  "leave",
  "message",
  "missed",
  "inputAck",
];
