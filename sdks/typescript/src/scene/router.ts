// Sorts what frames bring: motion goes to the entities' tracks, and the rest into the script.
//
// When the script overflows because the game is not drawing, it is dropped. What the game is shown
// next is then worked out from the replica.

import { sameBytes } from "../bytes.js";
import type { Replica } from "../replica.js";
import type { Change, Entity, LeaveReason, Snapshot, Update } from "../snapshot.js";
import { InterpState, startBuffer, type WorldParams, type Times } from "./interp-state.js";
import { ENTITY_BYTES, KEYFRAME_BYTES, PlayoutQueue } from "./playout.js";
import { RenderEntity, ancestors, inOrder, RenderState } from "./render-state.js";

const MAX_BLOCKS = 64;

export class SnapshotRouter {
  readonly renderState = new RenderState();
  playout = new PlayoutQueue();
  params: WorldParams;
  /** By slot. */
  readonly #states = new Map<number, InterpState>();
  /** The times of the last frame that held nothing back, and of the last that did. */
  #completeTime: number | undefined;
  #partialTime: number | undefined;
  #overflow: { lostEvents: boolean } | undefined;

  constructor(params: WorldParams) {
    this.params = params;
  }

  /** `time` is the snapshot's; see {@link Times} for the others. */
  take(
    { header, datagram, changes }: Snapshot,
    time: number,
    newest: number,
    oldest: number,
  ): void {
    const times = {
      sent: time,
      newest,
      oldest,
      complete: this.#completeTime,
      partial: this.#partialTime,
    };
    for (const change of changes) {
      if (change.type === "leave") this.#leave(change.slot, change.reason, time);
      else if (!this.#overflow) this.#sort(change, times);
      else if (change.type !== "enter" && change.type !== "update")
        this.#overflow.lostEvents = true;
      if (this.playout.isOverfull) this.#dropPlayout();
    }
    if (header.partial && !header.more) this.#partialTime = time;
    if (header.more || datagram) return;
    this.playout.endFrame();
    if (!header.partial && !this.params.hasDatagrams) this.#completeTime = time;
  }

  /** Marks the replica's avatar, if it is one that the stage has. */
  followAvatar({ avatarSlot = -1 }: Replica): void {
    this.renderState.setAvatar(this.#states.get(avatarSlot)?.actor);
  }

  #sort(change: Exclude<Change, { type: "leave" }>, times: Times): void {
    const time = times.sent;
    switch (change.type) {
      case "enter":
        return this.#enter(change.slot, change.entity, time);
      case "update":
        return this.#update(change, times);
      case "event": {
        const { slot, kind, data } = change;
        const actor = this.#states.get(slot)?.actor;
        if (actor) this.playout.push(time, { type: "event", actor, kind, data }, data.length);
        return;
      }
      case "message":
        return this.playout.push(time, change, change.data.length);
      case "missed":
        return this.playout.push(time, change);
    }
  }

  #enter(slot: number, entity: Entity, time: number): void {
    const actor = new RenderEntity(entity, startBuffer(entity, time, this.params), this.params.up);
    let bytes = ENTITY_BYTES;
    for (const block of entity.blocks.values()) bytes += block.length;
    this.renderState.waiting.add(actor);
    this.#states.set(slot, new InterpState(actor, entity));
    this.playout.push(time, { type: "enter", actor }, bytes);
  }

  #update(update: Update, times: Times): void {
    const time = times.sent;
    const state = this.#states.get(update.slot);
    if (!state) return;
    state.follow(update, times, this.params);
    const { actor } = state;
    if (update.class !== undefined || update.parent !== undefined) {
      this.playout.push(time, {
        type: "traits",
        actor,
        class: update.class,
        parent: update.parent,
      });
    }
    if (!update.blocks) return;
    for (const [block, data] of inOrder(update.blocks)) {
      this.playout.push(time, { type: "block", actor, block, data }, data?.length);
    }
  }

  #leave(slot: number, reason: LeaveReason, time: number): void {
    const actor = this.#states.get(slot)?.actor;
    if (!actor) return;
    this.#states.delete(slot);
    actor.left = reason;
    if (reason === "removed") actor.buffer.endTime = time;
    if (this.#overflow) return;
    this.playout.push(
      time,
      { type: "leave", actor, reason },
      actor.buffer.keyframes * KEYFRAME_BYTES,
    );
  }

  /** The game's clock has gone back to `time`, so the old one's times mean nothing. */
  restart(time: number): void {
    this.playout.flush();
    this.#completeTime = this.#partialTime = undefined;
    for (const actor of [...this.renderState.shown.values(), ...this.renderState.waiting]) {
      actor.buffer = actor.buffer.restarted(time);
    }
  }

  /** Everything of the old connection leaves, at once. */
  reconnect(old: Replica, time: number, params: WorldParams): void {
    // After a faulty frame the replica is ahead of the holders, so it only gives the order.
    const held = [...this.#states].map(([slot, { actor }]) => ({ slot, id: actor.id }));
    for (const { slot } of sorted(held, ({ id }) => -depth(old, id))) {
      this.#leave(slot, "out_of_view", time);
    }
    this.playout.flush();
    this.params = params;
    this.#completeTime = this.#partialTime = undefined;
  }

  #dropPlayout(): void {
    this.#overflow = { lostEvents: this.playout.hasEvents };
    this.playout = new PlayoutQueue();
    for (const [slot, { actor }] of this.#states) {
      if (this.renderState.waiting.has(actor)) this.#states.delete(slot);
    }
    this.renderState.waiting.clear();
  }

  /** After an overflow, scripts the difference between the stage and the replica, to play at once. */
  catchUp(replica: Replica, time: number): void {
    if (!this.#overflow) return;
    if (this.#overflow.lostEvents) this.playout.push(time, { type: "missed" });
    this.#overflow = undefined;
    const { shown } = this.renderState;
    for (const actor of sorted([...shown.values()], (actor) => -ancestors(actor, shown).length)) {
      if (actor.left) this.playout.push(time, { type: "leave", actor, reason: actor.left });
    }
    const held = [...replica.held].map(({ slot, entity }) => ({ slot, entity, id: entity.id }));
    for (const { slot, entity } of sorted(held, ({ id }) => depth(replica, id))) {
      const actor = this.#states.get(slot)?.actor;
      if (actor) this.#refresh(slot, actor, entity, time);
      else this.#enter(slot, entity, time);
    }
    this.followAvatar(replica);
    this.playout.flush();
  }

  #refresh(slot: number, actor: RenderEntity, entity: Entity, time: number): void {
    actor.buffer = startBuffer(entity, time, this.params);
    if (actor.class !== entity.class || actor.parent !== entity.parent) {
      this.playout.push(time, {
        type: "traits",
        actor,
        class: entity.class,
        parent: entity.parent,
      });
    }
    for (let block = 0; block < MAX_BLOCKS; block++) {
      const data = entity.blocks.get(block) ?? null;
      if (sameBytes(data, actor.blocks.get(block) ?? null)) continue;
      this.playout.push(time, { type: "block", actor, block, data });
    }
    this.#states.set(slot, new InterpState(actor, entity));
  }
}

function depth({ entities }: Replica, id: bigint): number {
  return ancestors(entities.get(id), entities).length;
}

/** By rank, then by id. */
function sorted<T extends { id: bigint }>(items: T[], rankOf: (item: T) => number): T[] {
  const ranked = items.map((item) => ({ item, rank: rankOf(item) }));
  ranked.sort((a, b) => a.rank - b.rank || Number(a.item.id - b.item.id));
  return ranked.map(({ item }) => item);
}
