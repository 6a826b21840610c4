// Routes a snapshot's motion to the interpolation buffers, and the rest to the playout queue.
//
// The queue overflows if the game stops drawing. It is then dropped, and the game is later told the
// difference between what it last saw and the replica.

import { sameBytes } from "../bytes.js";
import type { Replica } from "../replica.js";
import type { Change, Entity, LeaveReason, Snapshot, Update } from "../snapshot.js";
import { InterpState, startBuffer, type Times, type WorldParams } from "./interp-state.js";
import { ENTITY_BYTES, KEYFRAME_BYTES, PlayoutQueue } from "./playout.js";
import { ancestors, inOrder, RenderEntity, RenderState } from "./render-state.js";

const MAX_BLOCKS = 64;

export class SnapshotRouter {
  readonly renderState = new RenderState();
  playout = new PlayoutQueue();
  params: WorldParams;
  times = timesAt(0);
  /** The state of each entity of the replica, by handle. */
  readonly #states = new Map<number, InterpState>();
  #overflow: { lostEvents: boolean } | undefined;

  constructor(params: WorldParams) {
    this.params = params;
  }

  /** `sent` is the snapshot's own time, and `oldest` is that of the oldest on the timeline. */
  route({ header, datagram, changes }: Snapshot, sent: number, oldest: number): void {
    this.times = { ...this.times, sent, newest: Math.max(this.times.newest, sent), oldest };
    for (const change of changes) {
      if (change.type === "leave") this.#leave(change.handle, change.reason, sent);
      else if (!this.#overflow) this.#routeChange(change, sent);
      else this.#overflow.lostEvents ||= change.type !== "enter" && change.type !== "update";
      if (this.playout.isOverfull) this.#dropPlayout();
    }
    if (header.partial && !header.more) this.times.partial = sent;
    if (header.more || datagram) return;
    this.playout.endFrame();
    if (!header.partial && !this.params.hasDatagrams) this.times.complete = sent;
  }

  /** Marks the replica's avatar in the render state, if the render state has that entity. */
  followAvatar({ avatarHandle = -1 }: Replica): void {
    this.renderState.setAvatar(this.#states.get(avatarHandle)?.entity);
  }

  #routeChange(change: Exclude<Change, { type: "leave" }>, time: number): void {
    switch (change.type) {
      case "enter":
        return this.#enter(change.handle, change.entity, time);
      case "update":
        return this.#update(change, time);
      case "event": {
        const { handle, kind, data } = change;
        const entity = this.#states.get(handle)?.entity;
        if (entity) this.playout.push(time, { type: "event", entity, kind, data }, data.length);
        return;
      }
      case "message":
        return this.playout.push(time, change, change.data.length);
      case "missed":
        return this.playout.push(time, change);
    }
  }

  #enter(handle: number, received: Entity, time: number): void {
    const buffer = startBuffer(received, time, this.params);
    const entity = new RenderEntity(received, buffer, this.params.up);
    let bytes = ENTITY_BYTES;
    for (const block of received.blocks.values()) bytes += block.length;
    this.renderState.waiting.add(entity);
    this.#states.set(handle, new InterpState(entity, received));
    this.playout.push(time, { type: "enter", entity }, bytes);
  }

  #update(update: Update, time: number): void {
    const state = this.#states.get(update.handle);
    if (!state) return;
    state.follow(update, this.times, this.params);
    const { entity } = state;
    const { parent, blocks } = update;
    if (update.class !== undefined || parent !== undefined) {
      this.playout.push(time, { type: "traits", entity, class: update.class, parent });
    }
    if (!blocks) return;
    for (const [block, data] of inOrder(blocks)) {
      this.playout.push(time, { type: "block", entity, block, data }, data?.length);
    }
  }

  #leave(handle: number, reason: LeaveReason, time: number): void {
    const entity = this.#states.get(handle)?.entity;
    if (!entity) return;
    this.#states.delete(handle);
    entity.left = reason;
    if (reason === "removed") entity.buffer.endTime = time;
    const bytes = entity.buffer.keyframes * KEYFRAME_BYTES;
    if (!this.#overflow) this.playout.push(time, { type: "leave", entity, reason }, bytes);
  }

  /** The game's clock has gone back to `time`, so all earlier timestamps are meaningless. */
  restart(time: number): void {
    this.playout.flush();
    this.times = timesAt(time);
    for (const entity of [...this.renderState.shown.values(), ...this.renderState.waiting]) {
      entity.buffer = entity.buffer.restarted(time);
    }
  }

  /** Makes every entity of the old connection leave at once, children first. */
  reconnect(old: Replica, params: WorldParams): void {
    // After a malformed frame the replica is ahead of the states, so it is used only for the order.
    const entities = [...this.#states].map(([handle, { entity }]) => ({ handle, id: entity.id }));
    for (const { handle } of sorted(entities, ({ id }) => -depth(old.entities, id))) {
      this.#leave(handle, "out_of_view", this.times.newest);
    }
    this.playout.flush();
    this.params = params;
    this.times = timesAt(0);
  }

  #dropPlayout(): void {
    this.#overflow = { lostEvents: this.playout.hasEvents };
    this.playout = new PlayoutQueue();
    for (const [handle, { entity }] of this.#states) {
      if (this.renderState.waiting.has(entity)) this.#states.delete(handle);
    }
    this.renderState.waiting.clear();
  }

  /** After an overflow, queues the difference between the render state and the replica, due now. */
  catchUp(replica: Replica): void {
    if (!this.#overflow) return;
    const time = this.times.newest;
    if (this.#overflow.lostEvents) this.playout.push(time, { type: "missed" });
    this.#overflow = undefined;
    const { shown } = this.renderState;
    for (const entity of sorted([...shown.values()], ({ id }) => -depth(shown, id))) {
      if (entity.left) this.playout.push(time, { type: "leave", entity, reason: entity.left });
    }
    const entries = [...replica.entries].map(({ handle, entity }) => ({ handle, ...entity }));
    for (const received of sorted(entries, ({ id }) => depth(replica.entities, id))) {
      this.#refresh(received.handle, received, time);
    }
    this.followAvatar(replica);
    this.playout.flush();
  }

  #refresh(handle: number, received: Entity, time: number): void {
    const entity = this.#states.get(handle)?.entity;
    if (!entity) return this.#enter(handle, received, time);
    entity.buffer = startBuffer(received, time, this.params);
    const { parent, blocks } = received;
    if (entity.class !== received.class || entity.parent !== parent) {
      this.playout.push(time, { type: "traits", entity, class: received.class, parent });
    }
    for (let block = 0; block < MAX_BLOCKS; block++) {
      const data = blocks.get(block) ?? null;
      if (sameBytes(data, entity.blocks.get(block) ?? null)) continue;
      this.playout.push(time, { type: "block", entity, block, data });
    }
    this.#states.set(handle, new InterpState(entity, received));
  }
}

function timesAt(time: number): Times {
  return { sent: time, newest: time, oldest: -Infinity, complete: -Infinity, partial: -Infinity };
}

function depth(entities: ReadonlyMap<bigint, Pick<Entity, "parent">>, id: bigint): number {
  return ancestors(entities.get(id), entities).length;
}

/** Sorts by rank, then by id. */
function sorted<T extends { id: bigint }>(items: T[], rankOf: (item: T) => number): T[] {
  const ranked = items.map((item) => ({ item, rank: rankOf(item) }));
  ranked.sort((a, b) => a.rank - b.rank || Number(a.item.id - b.item.id));
  return ranked.map(({ item }) => item);
}
