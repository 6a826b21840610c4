// The entities as they are at render time. Playing an item changes them and fires its event.

import type { Emit } from "../emitter.js";
import { Pose, type UpAxis } from "../pose.js";
import { store } from "../replica/entity.js";
import type { Entity, LeaveReason } from "../snapshot.js";
import type { SceneEntity, SceneEvents } from "./events.js";
import type { InterpolationBuffer, TimeStep } from "./interpolation.js";
import type { PlayoutItem } from "./playout.js";

/** A world allows 8 ancestors. This bound only guards against a relay that breaks that rule. */
const MAX_ANCESTORS = 32;

/** Lists an entity's ancestors, from its parent upwards. */
export function ancestors<T extends { parent: bigint | null }>(
  child: T | undefined,
  all: ReadonlyMap<bigint, T>,
): T[] {
  const found: T[] = [];
  while (child && child.parent !== null && found.length < MAX_ANCESTORS) {
    child = all.get(child.parent);
    if (child) found.push(child);
  }
  return found;
}

/** An entity from its enter to its leave. The replica may reuse its id while it is still drawn. */
export class RenderEntity implements SceneEntity {
  readonly id: bigint;
  class: number;
  parent: bigint | null;
  pose = new Pose();
  localPose = this.pose;
  readonly blocks: Map<number, Uint8Array>;
  isAvatar = false;
  buffer: InterpolationBuffer;
  /** Why the entity left. This is set when the leave arrives, ahead of its render time. */
  left: LeaveReason | undefined;
  readonly #up: UpAxis;

  constructor(entity: Entity, buffer: InterpolationBuffer, up: UpAxis) {
    this.id = entity.id;
    this.class = entity.class;
    this.parent = entity.parent;
    this.blocks = new Map(inOrder(entity.blocks));
    this.buffer = buffer;
    this.#up = up;
  }

  get yaw(): number {
    return this.pose.yaw(this.#up);
  }
}

export function inOrder<T>(blocks: ReadonlyMap<number, T>): [number, T][] {
  return [...blocks].sort(([a], [b]) => a - b);
}

export class RenderState {
  readonly shown = new Map<bigint, RenderEntity>();
  /** The entities whose enter is not due yet. */
  readonly waiting = new Set<RenderEntity>();
  /** The replica's avatar, and the one that is drawn, which may have left the replica. */
  #avatar: RenderEntity | undefined;
  #shownAvatar: RenderEntity | undefined;

  get avatar(): RenderEntity | undefined {
    const entity = this.#shownAvatar;
    return entity?.isAvatar && this.#isShown(entity) ? entity : undefined;
  }

  /** An avatar that has left stays one while it is drawn, so that a player sees their own death. */
  setAvatar(entity: RenderEntity | undefined): void {
    if (this.#avatar) this.#avatar.isAvatar = this.#avatar.left !== undefined;
    this.#avatar = entity;
    if (!entity) return;
    entity.isAvatar = true;
    if (this.#isShown(entity)) this.#shownAvatar = entity;
  }

  #isShown(entity: RenderEntity): boolean {
    return this.shown.get(entity.id) === entity;
  }

  /** Applies an item that is due, and fires its event. */
  play({ time, action }: PlayoutItem, emit: Emit<SceneEvents>): void {
    if (action.type === "missed") return emit("missed");
    if (action.type === "message") return emit("message", action.kind, action.data, time);
    const { entity } = action;
    if (action.type === "traits") {
      entity.class = action.class ?? entity.class;
      if (action.parent !== undefined) entity.parent = action.parent;
    }
    // The entity is posed at the item's time, so that an explosion is drawn where it happened.
    entity.localPose = entity.buffer.poseAt(time);
    entity.pose = this.#compose(entity, ({ buffer }) => buffer.poseAt(time));

    switch (action.type) {
      case "enter":
        this.waiting.delete(entity);
        this.shown.set(entity.id, entity);
        if (entity.isAvatar) this.#shownAvatar = entity;
        emit("enter", entity);
        for (const [block, data] of entity.blocks) emit("block", entity, block, data);
        break;
      case "traits":
        emit("traits", entity);
        break;
      case "block":
        store(entity.blocks, action.block, action.data);
        emit("block", entity, action.block, action.data);
        break;
      case "event":
        emit("event", entity, action.kind, action.data, time);
        break;
      case "leave":
        this.shown.delete(entity.id);
        if (this.#shownAvatar === entity) this.#shownAvatar = this.#avatar;
        emit("leave", entity, action.reason);
    }
  }

  /** Moves every entity to the timeline's time. */
  advance(step: TimeStep): void {
    for (const entity of this.shown.values()) {
      entity.localPose = entity.buffer.advance(step);
      entity.pose = entity.localPose;
    }
    for (const entity of this.shown.values()) {
      if (entity.parent !== null) entity.pose = this.#compose(entity, ({ localPose }) => localPose);
    }
  }

  #compose(entity: RenderEntity, poseOf: (ancestor: RenderEntity) => Pose): Pose {
    const above = ancestors(entity, this.shown);
    return above.reduce((pose, ancestor) => poseOf(ancestor).compose(pose), entity.localPose);
  }
}
