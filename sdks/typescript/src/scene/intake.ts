// Sorts what frames bring: motion goes to the entities' tracks, and the rest into the script.
//
// When the script overflows because the game is not drawing, it is dropped. What the game is shown
// next is then worked out from the replica.

import { sameBytes } from "../held.js";
import { poseOf, type UpAxis } from "../pose.js";
import type { Replica } from "../replica.js";
import type { Change, Entity, LeaveReason, Snapshot, Update } from "../snapshot.js";
import { ENTITY_BYTES, Script } from "./script.js";
import { Actor, ancestors, inOrder, Stage } from "./stage.js";
import { Track } from "./track.js";

const MAX_BLOCKS = 64;

/** What the scene needs of a welcome. */
export interface Terms {
  /** Seconds. */
  readonly tick: number;
  readonly up: UpAxis;
  readonly hasDatagrams: boolean;
}

/** The game times that place a frame or datagram. */
interface Times {
  readonly sent: number;
  /** Of any so far. It is later than `sent` only if this one was overtaken. */
  readonly newest: number;
  /** The timeline will not be before this again. */
  readonly horizon: number;
}

/** An entity of the replica, as of the changes taken so far. */
interface Holder {
  readonly actor: Actor;
  position: Entity["position"];
  rotation: Entity["rotation"];
  intervalTicks: number;
  /** From a wake whose motion is to follow in a datagram. */
  stillTime: number | undefined;
}

export class Intake {
  readonly stage = new Stage();
  script = new Script();
  terms: Terms;
  /** By slot. */
  readonly #holders = new Map<number, Holder>();
  /** The time of the last frame that held nothing back. */
  #wholeTime: number | undefined;
  #overflow: { lostNews: boolean } | undefined;

  constructor(terms: Terms) {
    this.terms = terms;
  }

  take({ header, datagram, changes }: Snapshot, times: Times): void {
    const time = times.sent;
    for (const change of changes) {
      if (change.type === "leave") this.#leave(change.slot, change.reason, time);
      else if (!this.#overflow) this.#sort(change, times);
      else if (change.type !== "enter" && change.type !== "update") this.#overflow.lostNews = true;
      if (this.script.isOverfull) this.#dropScript();
    }
    if (header.more || datagram) return;
    this.script.endFrame();
    if (!header.partial && !this.terms.hasDatagrams) this.#wholeTime = time;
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
    const actor = new Actor(entity, this.#track(entity, time), this.terms.up);
    let bytes = ENTITY_BYTES;
    for (const block of entity.blocks.values()) bytes += block.length;
    this.stage.waiting.add(actor);
    this.#hold(slot, actor, entity);
    this.script.push(time, { type: "enter", actor }, bytes);
  }

  #hold(slot: number, actor: Actor, { position, rotation, intervalTicks }: Entity): void {
    this.#holders.set(slot, { actor, position, rotation, intervalTicks, stillTime: undefined });
  }

  #track(entity: Entity, time: number): Track {
    return new Track(
      time,
      poseOf(entity, this.terms.up),
      (entity.intervalTicks - 1) * this.terms.tick,
    );
  }

  #update(update: Update, times: Times): void {
    const time = times.sent;
    const holder = this.#holders.get(update.slot);
    if (!holder) return;
    this.#move(holder, update, times);
    const { actor } = holder;
    if (update.class !== undefined || update.parent !== undefined) {
      this.script.push(time, { type: "traits", actor, class: update.class, parent: update.parent });
    }
    if (!update.blocks) return;
    for (const [block, data] of inOrder(update.blocks)) {
      this.script.push(time, { type: "block", actor, block, data }, data?.length);
    }
  }

  #move(holder: Holder, update: Update, { sent: time, newest, horizon }: Times): void {
    const { track } = holder.actor;
    const { position, rotation, intervalTicks, wokeMicrosAgo, restedMicrosAgo } = update;
    const isJump =
      update.teleport || update.parent !== undefined || (!holder.position && !!position);
    // An entity that is sent every tick did not move in a whole frame that left it out.
    const unmovedTime = holder.intervalTicks === 1 ? this.#wholeTime : undefined;
    const stillTime =
      wokeMicrosAgo === undefined ? (unmovedTime ?? holder.stillTime) : time - wokeMicrosAgo / 1e6;
    const restTime = restedMicrosAgo === undefined ? undefined : time - restedMicrosAgo / 1e6;
    holder.position = position ?? holder.position;
    if (rotation !== undefined) holder.rotation = rotation;
    holder.intervalTicks = intervalTicks ?? holder.intervalTicks;

    const moved = isJump || position !== undefined || rotation !== undefined;
    const endsAGuess = restTime !== undefined || intervalTicks !== undefined;
    holder.stillTime = this.terms.hasDatagrams && !moved ? stillTime : undefined;
    if (moved || (endsAGuess && track.hasOvershot)) {
      const pose = poseOf(holder, this.terms.up);
      const move = { pose, frameTime: time, newestTime: newest, restTime, stillTime, isJump };
      track.push(move, this.terms.tick);
      track.forgetBefore(horizon);
    } else if (endsAGuess) {
      track.rest();
    }
    track.neededLag = (holder.intervalTicks - 1) * this.terms.tick;
  }

  #leave(slot: number, reason: LeaveReason, time: number): void {
    const actor = this.#holders.get(slot)?.actor;
    if (!actor) return;
    this.#holders.delete(slot);
    actor.left = reason;
    if (!this.#overflow) this.script.push(time, { type: "leave", actor, reason });
  }

  /** The game's clock has gone back to `time`, so the old one's times mean nothing. */
  restart(time: number): void {
    this.script.hurry();
    this.#wholeTime = undefined;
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
    this.#wholeTime = undefined;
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
    this.script.hurry();
  }

  #refresh(slot: number, actor: Actor, entity: Entity, time: number): void {
    actor.track = this.#track(entity, time);
    if (actor.class !== entity.class || actor.parent !== entity.parent) {
      this.script.push(time, { type: "traits", actor, class: entity.class, parent: entity.parent });
    }
    for (let block = 0; block < MAX_BLOCKS; block++) {
      const data = entity.blocks.get(block) ?? null;
      if (sameBytes(data, actor.blocks.get(block) ?? null)) continue;
      this.script.push(time, { type: "block", actor, block, data });
    }
    this.#hold(slot, actor, entity);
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
