// One entity's updates, as they shape its track.

import { poseOf, type UpAxis } from "../pose.js";
import type { Entity, Update } from "../snapshot.js";
import type { RenderEntity } from "./render-state.js";
import { InterpolationBuffer } from "./interpolation.js";

/** The most lag that an entity is given for being held back by the byte budget, in seconds. */
const MAX_DEFERRED_LAG = 0.5;

/** What the scene needs of a welcome. */
export interface WorldParams {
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
  readonly oldest: number;
  /** Of the last frame before it that held nothing back, and of the last that did. */
  readonly complete: number | undefined;
  readonly partial: number | undefined;
}

/** What enters at rest may be a shot, which must not hang in the muzzle for its lag. */
export function startBuffer(
  entity: Entity,
  time: number,
  { tick, up }: WorldParams,
): InterpolationBuffer {
  const neededLag = (entity.intervalTicks - 1) * tick;
  return new InterpolationBuffer(
    time,
    poseOf(entity, up),
    entity.atRest ? 0 : neededLag,
    neededLag,
  );
}

/** An entity of the replica, as of the changes taken so far. */
export class InterpState {
  readonly actor: RenderEntity;
  position: Entity["position"];
  rotation: Entity["rotation"];
  #intervalTicks: number;
  /** It counts as at rest until it moves: a datagram and its wake come apart. */
  #atRest: boolean;

  constructor(actor: RenderEntity, entity: Entity) {
    this.actor = actor;
    this.position = entity.position;
    this.rotation = entity.rotation;
    this.#intervalTicks = entity.intervalTicks;
    this.#atRest = entity.atRest;
  }

  follow(update: Update, times: Times, { tick, up }: WorldParams): void {
    const { buffer } = this.actor;
    const { sent: time, newest, oldest, complete, partial = -Infinity } = times;
    const { position, rotation, intervalTicks } = update;
    const isJump = update.teleport || update.parent !== undefined || (!this.position && !!position);
    const moved = isJump || position !== undefined || rotation !== undefined;
    const restTime = ago(time, update.restedMicrosAgo);
    const wokeTime = ago(time, update.wokeMicrosAgo) ?? (this.#atRest ? time - tick : undefined);
    // An entity that is sent every tick did not move in a whole frame that left it out.
    const stillTime = wokeTime ?? (this.#intervalTicks === 1 ? complete : undefined);

    // One that the byte budget made wait is likely to wait as long again.
    const goesOn = moved && !isJump && wokeTime === undefined && restTime === undefined;
    const wait = time - Math.max(stillTime ?? -Infinity, buffer.lastTime);
    const deferredLag =
      goesOn && partial > buffer.lastTime ? Math.min(wait - tick, MAX_DEFERRED_LAG) : 0;

    this.position = position ?? this.position;
    if (rotation !== undefined) this.rotation = rotation;
    this.#intervalTicks = intervalTicks ?? this.#intervalTicks;
    if (restTime !== undefined && time >= buffer.lastTime) this.#atRest = true;
    else if (moved && !isJump) this.#atRest = false;

    const endsExtrapolation = restTime !== undefined || intervalTicks !== undefined;
    if (moved || (endsExtrapolation && buffer.hasOvershot)) {
      const pose = poseOf(this, up);
      buffer.push({ pose, frameTime: time, newestTime: newest, restTime, stillTime, isJump }, tick);
      buffer.forgetBefore(oldest);
    } else if (endsExtrapolation) {
      buffer.rest();
    }
    if (moved || endsExtrapolation)
      buffer.neededLag = Math.max((this.#intervalTicks - 1) * tick, deferredLag);
  }
}

function ago(time: number, micros: number | undefined): number | undefined {
  return micros === undefined ? undefined : time - micros / 1e6;
}
