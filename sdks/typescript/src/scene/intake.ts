// Sorts what frames bring: motion goes to the entities' tracks, and the rest into the script.
//
// When the script overflows because the game is not drawing, it is dropped. What the game is shown
// next is then worked out from the replica.

import { sameBytes } from "../bytes.js";
import type { Replica } from "../replica.js";
import type { Change, Entity, LeaveReason, Snapshot, Update } from "../snapshot.js";
import { Holder, startTrack, type Terms, type Times } from "./holder.js";
import { ENTITY_BYTES, POINT_BYTES, Script } from "./script.js";
import { Actor, ancestors, inOrder, Stage } from "./stage.js";

const MAX_BLOCKS = 64;

export class Intake {
  readonly stage = new Stage();
  script = new Script();
  terms: Terms;
  /** By slot. */
  readonly #holders = new Map<number, Holder>();
  /** The times of the last frame that held nothing back, and of the last that did. */
  #wholeTime: number | undefined;
  #partialTime: number | undefined;
  #overflow: { lostNews: boolean } | undefined;

  constructor(terms: Terms) {
    this.terms = terms;
  }

  /** `time` is the snapshot's; see {@link Times} for the others. */
  take(
    { header, datagram, changes }: Snapshot,
    time: number,
    newest: number,
    horizon: number,
  ): void {
    const times = {
      sent: time,
      newest,
      horizon,
      whole: this.#wholeTime,
      partial: this.#partialTime,
    };
    for (const change of changes) {
      if (change.type === "leave") this.#leave(change.slot, change.reason, time);
      else if (!this.#overflow) this.#sort(change, times);
      else if (change.type !== "enter" && change.type !== "update") this.#overflow.lostNews = true;
      if (this.script.isOverfull) this.#dropScript();
    }
    if (header.partial && !header.more) this.#partialTime = time;
    if (header.more || datagram) return;
    this.script.endFrame();
    if (!header.partial && !this.terms.hasDatagrams) this.#wholeTime = time;
  }

  /** Marks the replica's avatar, if it is one that the stage has. */
  followAvatar({ avatarSlot = -1 }: Replica): void {
    this.stage.setAvatar(this.#holders.get(avatarSlot)?.actor);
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
        const actor = this.#holders.get(slot)?.actor;
        if (actor) this.script.push(time, { type: "event", actor, kind, data }, data.length);
        return;
      }
      case "message":
        return this.script.push(time, change, change.data.length);
      case "missed":
        return this.script.push(time, change);
    }
  }

  #enter(slot: number, entity: Entity, time: number): void {
    const actor = new Actor(entity, startTrack(entity, time, this.terms), this.terms.up);
    let bytes = ENTITY_BYTES;
    for (const block of entity.blocks.values()) bytes += block.length;
    this.stage.waiting.add(actor);
    this.#holders.set(slot, new Holder(actor, entity));
    this.script.push(time, { type: "enter", actor }, bytes);
  }

  #update(update: Update, times: Times): void {
    const time = times.sent;
    const holder = this.#holders.get(update.slot);
    if (!holder) return;
    holder.follow(update, times, this.terms);
    const { actor } = holder;
    if (update.class !== undefined || update.parent !== undefined) {
      this.script.push(time, { type: "traits", actor, class: update.class, parent: update.parent });
    }
    if (!update.blocks) return;
    for (const [block, data] of inOrder(update.blocks)) {
      this.script.push(time, { type: "block", actor, block, data }, data?.length);
    }
  }

  #leave(slot: number, reason: LeaveReason, time: number): void {
    const actor = this.#holders.get(slot)?.actor;
    if (!actor) return;
    this.#holders.delete(slot);
    actor.left = reason;
    if (reason === "removed") actor.track.endTime = time;
    if (this.#overflow) return;
    this.script.push(time, { type: "leave", actor, reason }, actor.track.points * POINT_BYTES);
  }

  /** The game's clock has gone back to `time`, so the old one's times mean nothing. */
  restart(time: number): void {
    this.script.hurry();
    this.#wholeTime = this.#partialTime = undefined;
    for (const actor of [...this.stage.shown.values(), ...this.stage.waiting]) {
      actor.track = actor.track.restarted(time);
    }
  }

  /** Everything of the old connection leaves, at once. */
  reconnect(old: Replica, time: number, terms: Terms): void {
    // After a faulty frame the replica is ahead of the holders, so it only gives the order.
    const held = [...this.#holders].map(([slot, { actor }]) => ({ slot, id: actor.id }));
    for (const { slot } of sorted(held, ({ id }) => -depth(old, id))) {
      this.#leave(slot, "out_of_view", time);
    }
    this.script.hurry();
    this.terms = terms;
    this.#wholeTime = this.#partialTime = undefined;
  }

  #dropScript(): void {
    this.#overflow = { lostNews: this.script.hasNews };
    this.script = new Script();
    for (const [slot, { actor }] of this.#holders) {
      if (this.stage.waiting.has(actor)) this.#holders.delete(slot);
    }
    this.stage.waiting.clear();
  }

  /** After an overflow, scripts the difference between the stage and the replica, to play at once. */
  catchUp(replica: Replica, time: number): void {
    if (!this.#overflow) return;
    if (this.#overflow.lostNews) this.script.push(time, { type: "missed" });
    this.#overflow = undefined;
    const { shown } = this.stage;
    for (const actor of sorted([...shown.values()], (actor) => -ancestors(actor, shown).length)) {
      if (actor.left) this.script.push(time, { type: "leave", actor, reason: actor.left });
    }
    const held = [...replica.held].map(({ slot, entity }) => ({ slot, entity, id: entity.id }));
    for (const { slot, entity } of sorted(held, ({ id }) => depth(replica, id))) {
      const actor = this.#holders.get(slot)?.actor;
      if (actor) this.#refresh(slot, actor, entity, time);
      else this.#enter(slot, entity, time);
    }
    this.followAvatar(replica);
    this.script.hurry();
  }

  #refresh(slot: number, actor: Actor, entity: Entity, time: number): void {
    actor.track = startTrack(entity, time, this.terms);
    if (actor.class !== entity.class || actor.parent !== entity.parent) {
      this.script.push(time, { type: "traits", actor, class: entity.class, parent: entity.parent });
    }
    for (let block = 0; block < MAX_BLOCKS; block++) {
      const data = entity.blocks.get(block) ?? null;
      if (sameBytes(data, actor.blocks.get(block) ?? null)) continue;
      this.script.push(time, { type: "block", actor, block, data });
    }
    this.#holders.set(slot, new Holder(actor, entity));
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
