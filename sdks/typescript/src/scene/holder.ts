// One entity's updates, as they shape its track.

import { poseOf, type UpAxis } from "../pose.js";
import type { Entity, Update } from "../snapshot.js";
import type { Actor } from "./stage.js";
import { Track } from "./track.js";

/** The most lag that an entity is given for being held back by the byte budget, in seconds. */
const MAX_HELD_LAG = 0.5;

/** What the scene needs of a welcome. */
export interface Terms {
  /** Seconds. */
  readonly tick: number;
  readonly up: UpAxis;
  readonly hasDatagrams: boolean;
}

/** The game times that place a frame or datagram. */
export interface Times {
  readonly sent: number;
  /** Of any so far. It is later than `sent` only if this one was overtaken. */
  readonly newest: number;
  /** The timeline will not be before this again. */
  readonly horizon: number;
  /** Of the last frame before it that held nothing back, and of the last that did. */
  readonly whole: number | undefined;
  readonly partial: number | undefined;
}

/** What enters at rest may be a shot, which must not hang in the muzzle for its lag. */
export function startTrack(entity: Entity, time: number, { tick, up }: Terms): Track {
  const neededLag = (entity.intervalTicks - 1) * tick;
  return new Track(time, poseOf(entity, up), entity.atRest ? 0 : neededLag, neededLag);
}

/** An entity of the replica, as of the changes taken so far. */
export class Holder {
  readonly actor: Actor;
  position: Entity["position"];
  rotation: Entity["rotation"];
  #intervalTicks: number;
  /** It counts as at rest until it moves: a datagram and its wake come apart. */
  #atRest: boolean;

  constructor(actor: Actor, entity: Entity) {
    this.actor = actor;
    this.position = entity.position;
    this.rotation = entity.rotation;
    this.#intervalTicks = entity.intervalTicks;
    this.#atRest = entity.atRest;
  }

  follow(update: Update, times: Times, { tick, up }: Terms): void {
    const { track } = this.actor;
    const { sent: time, newest, horizon, whole, partial = -Infinity } = times;
    const { position, rotation, intervalTicks } = update;
    const isJump = update.teleport || update.parent !== undefined || (!this.position && !!position);
    const moved = isJump || position !== undefined || rotation !== undefined;
    const restTime = ago(time, update.restedMicrosAgo);
    const wokeTime = ago(time, update.wokeMicrosAgo) ?? (this.#atRest ? time - tick : undefined);
    // An entity that is sent every tick did not move in a whole frame that left it out.
    const stillTime = wokeTime ?? (this.#intervalTicks === 1 ? whole : undefined);

    // One that the byte budget made wait is likely to wait as long again.
    const goesOn = moved && !isJump && wokeTime === undefined && restTime === undefined;
    const wait = time - Math.max(stillTime ?? -Infinity, track.lastTime);
    const heldLag = goesOn && partial > track.lastTime ? Math.min(wait - tick, MAX_HELD_LAG) : 0;

    this.position = position ?? this.position;
    if (rotation !== undefined) this.rotation = rotation;
    this.#intervalTicks = intervalTicks ?? this.#intervalTicks;
    if (restTime !== undefined && time >= track.lastTime) this.#atRest = true;
    else if (moved && !isJump) this.#atRest = false;

    const endsAGuess = restTime !== undefined || intervalTicks !== undefined;
    if (moved || (endsAGuess && track.hasOvershot)) {
      const pose = poseOf(this, up);
      track.push({ pose, frameTime: time, newestTime: newest, restTime, stillTime, isJump }, tick);
      track.forgetBefore(horizon);
    } else if (endsAGuess) {
      track.rest();
    }
    if (moved || endsAGuess) track.neededLag = Math.max((this.#intervalTicks - 1) * tick, heldLag);
  }
}

function ago(time: number, micros: number | undefined): number | undefined {
  return micros === undefined ? undefined : time - micros / 1e6;
}
