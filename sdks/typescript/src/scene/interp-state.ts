// Turns one entity's updates into keyframes for its interpolation buffer.

import { poseOf, type UpAxis } from "../pose.js";
import type { Entity, Update } from "../snapshot.js";
import { InterpolationBuffer } from "./interpolation.js";
import type { RenderEntity } from "./render-state.js";

/** The most lag, in seconds, that an entity gets because the byte budget deferred its motion. */
const MAX_DEFERRED_LAG = 0.5;

/** What the scene needs of a welcome. */
export interface WorldParams {
  /** A tick's length in seconds. */
  readonly tick: number;
  readonly up: UpAxis;
  readonly hasDatagrams: boolean;
}

/** The game times around the snapshot that is being routed, in seconds, or −∞ if there is none. */
export interface Times {
  readonly sent: number;
  /** The newest snapshot's time, which is later than `sent` if this snapshot was overtaken. */
  readonly newest: number;
  /** The earliest time that the timeline can still draw. */
  readonly oldest: number;
  /** The time of the last earlier frame in which the relay deferred nothing. */
  complete: number;
  /** The time of the last earlier frame in which the relay deferred some state. */
  partial: number;
}

export function startBuffer(from: Entity, time: number, params: WorldParams): InterpolationBuffer {
  const neededLag = (from.intervalTicks - 1) * params.tick;
  // An entity that enters at rest may be a projectile. It starts without lag, so it moves at once.
  const lag = from.atRest ? 0 : neededLag;
  return new InterpolationBuffer(time, poseOf(from, params.up), lag, neededLag);
}

/** An entity's motion as of the changes routed so far, which can be behind the replica. */
export class InterpState {
  readonly entity: RenderEntity;
  position: Entity["position"];
  rotation: Entity["rotation"];
  #intervalTicks: number;
  /** Only motion clears this, as a wake record and the datagram with its motion arrive apart. */
  #atRest: boolean;

  constructor(entity: RenderEntity, received: Entity) {
    this.entity = entity;
    this.position = received.position;
    this.rotation = received.rotation;
    this.#intervalTicks = received.intervalTicks;
    this.#atRest = received.atRest;
  }

  follow(update: Update, times: Times, { tick, up }: WorldParams): void {
    const { buffer } = this.entity;
    const { sent: time, newest, oldest, complete, partial } = times;
    const { position, rotation, intervalTicks } = update;
    const isJump = update.teleport || update.parent !== undefined || (!this.position && !!position);
    const moved = isJump || position !== undefined || rotation !== undefined;
    const restTime = ago(time, update.restedMicrosAgo);
    const wokeTime = ago(time, update.wokeMicrosAgo) ?? (this.#atRest ? time - tick : undefined);
    // An entity that is sent every tick did not move in a complete frame that left it out.
    const stillTime = wokeTime ?? (this.#intervalTicks === 1 ? complete : -Infinity);

    // If the byte budget deferred this motion, it is likely to defer the next for as long.
    const goesOn = moved && !isJump && wokeTime === undefined && restTime === undefined;
    const wasDeferred = goesOn && partial > buffer.lastTime;
    const wait = time - Math.max(stillTime, buffer.lastTime);
    const deferredLag = wasDeferred ? Math.min(wait - tick, MAX_DEFERRED_LAG) : 0;

    this.position = position ?? this.position;
    if (rotation !== undefined) this.rotation = rotation;
    this.#intervalTicks = intervalTicks ?? this.#intervalTicks;
    if (restTime !== undefined && time >= buffer.lastTime) this.#atRest = true;
    else if (moved && !isJump) this.#atRest = false;

    const endsExtrapolation = restTime !== undefined || intervalTicks !== undefined;
    if (!moved && !endsExtrapolation) return;
    if (moved || buffer.hasOvershot) {
      const pose = poseOf(this, up);
      buffer.push({ pose, frameTime: time, newestTime: newest, restTime, stillTime, isJump }, tick);
      buffer.forgetBefore(oldest);
    } else {
      buffer.rest();
    }
    buffer.neededLag = Math.max((this.#intervalTicks - 1) * tick, deferredLag);
  }
}

function ago(time: number, micros: number | undefined): number | undefined {
  return micros === undefined ? undefined : time - micros / 1e6;
}
