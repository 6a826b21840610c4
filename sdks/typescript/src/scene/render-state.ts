// The entities as the game is shown them, and the changes that it is told of.

import type { Emit } from "../emitter.js";
import { store } from "../replica/entity.js";
import { Pose, type UpAxis } from "../pose.js";
import type { Entity, LeaveReason } from "../snapshot.js";
import type { SceneEntity, SceneEvents } from "./events.js";
import type { PlayoutItem } from "./playout.js";
import type { TimeStep, InterpolationBuffer } from "./interpolation.js";

/** A world allows 8. The bound is for a relay that breaks that. */
const MAX_ANCESTORS = 32;

/** From its parent upwards. */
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

/** An entity from its enter to its leave. Its id may have a new holder while it is still drawn. */
export class RenderEntity implements SceneEntity {
  readonly id: bigint;
  class: number;
  parent: bigint | null;
  pose = new Pose();
  localPose = this.pose;
  readonly blocks: Map<number, Uint8Array>;
  isAvatar = false;
  buffer: InterpolationBuffer;
  /** Set when its leave arrives, ahead of render time. */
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
  /** Those whose enter is not due yet. */
  readonly waiting = new Set<RenderEntity>();
  /** The replica's avatar, and the one that is drawn, which may have left the replica. */
  #avatar: RenderEntity | undefined;
  #shownAvatar: RenderEntity | undefined;

  get avatar(): RenderEntity | undefined {
    const actor = this.#shownAvatar;
    return actor?.isAvatar && this.#isShown(actor) ? actor : undefined;
  }

  /** One that has left stays the avatar while it is drawn, so that a player sees their own end. */
  setAvatar(actor: RenderEntity | undefined): void {
    if (this.#avatar) this.#avatar.isAvatar = this.#avatar.left !== undefined;
    this.#avatar = actor;
    if (!actor) return;
    actor.isAvatar = true;
    if (this.#isShown(actor)) this.#shownAvatar = actor;
  }

  #isShown(actor: RenderEntity): boolean {
    return this.shown.get(actor.id) === actor;
  }

  /** Carries out a cue that is due, and tells the game. */
  play({ time, action }: PlayoutItem, emit: Emit<SceneEvents>): void {
    if (action.type === "missed") return emit("missed");
    if (action.type === "message") return emit("message", action.kind, action.data, time);
    const { actor } = action;
    if (action.type === "traits") {
      actor.class = action.class ?? actor.class;
      if (action.parent !== undefined) actor.parent = action.parent;
    }
    // Where it was at the cue's time, so that an explosion is where it happened.
    actor.localPose = actor.buffer.poseAt(time);
    actor.pose = this.#compose(actor, ({ buffer }) => buffer.poseAt(time));

    switch (action.type) {
      case "enter":
        this.waiting.delete(actor);
        this.shown.set(actor.id, actor);
        if (actor.isAvatar) this.#shownAvatar = actor;
        emit("enter", actor);
        for (const [block, data] of actor.blocks) emit("block", actor, block, data);
        break;
      case "traits":
        emit("traits", actor);
        break;
      case "block":
        store(actor.blocks, action.block, action.data);
        emit("block", actor, action.block, action.data);
        break;
      case "event":
        emit("event", actor, action.kind, action.data, time);
        break;
      case "leave":
        this.shown.delete(actor.id);
        if (this.#shownAvatar === actor) this.#shownAvatar = this.#avatar;
        emit("leave", actor, action.reason);
    }
  }

  /** Moves every entity to the timeline's time. */
  advance(step: TimeStep): void {
    for (const actor of this.shown.values()) {
      actor.pose = actor.localPose = actor.buffer.advance(step);
    }
    for (const actor of this.shown.values()) {
      if (actor.parent !== null) actor.pose = this.#compose(actor, ({ localPose }) => localPose);
    }
  }

  #compose(actor: RenderEntity, poseOf: (ancestor: RenderEntity) => Pose): Pose {
    const above = ancestors(actor, this.shown);
    return above.reduce((pose, ancestor) => poseOf(ancestor).compose(pose), actor.localPose);
  }
}
