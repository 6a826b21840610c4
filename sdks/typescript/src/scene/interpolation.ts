// One entity's keyframes, and its lag: how far behind the timeline they are played.

import { clamp } from "../clamp.js";
import { minus, ORIGIN, plus, same, type Vec3 } from "../geometry.js";
import { Pose } from "../pose.js";

/** How much slower or faster an entity plays, as a fraction, while its lag is changing. */
const BLEND = 0.1;
/** A buffer only gets this long if frames are far closer together than the tick rate says. */
const MAX_KEYFRAMES = 512;

interface Keyframe {
  readonly time: number;
  readonly pose: Pose;
  /** The entity jumps here from the previous keyframe, without interpolation. */
  readonly isJump: boolean;
}

/** What a frame says of an entity's motion. Times are the game's, in seconds. */
export interface MotionSample {
  readonly pose: Pose;
  readonly frameTime: number;
  /** The time of the newest frame or datagram so far. */
  readonly newestTime: number;
  /** When the entity reached the pose, if it has been at rest since. */
  readonly restTime: number | undefined;
  /** The latest time at which the entity is known to have still had its previous pose, or −∞. */
  readonly stillTime: number;
  readonly isJump: boolean;
}

/** One advance of the scene's timeline, which `moved` by some seconds to reach `time`. */
export interface TimeStep {
  readonly time: number;
  readonly moved: number;
  /** How much of the step the timeline spent waiting for a frame. */
  readonly stalled: number;
}

export class InterpolationBuffer {
  /** The lag at which the next keyframe arrives in time: the entity's interval, less a tick. */
  neededLag: number;
  /** The time at which the entity is removed, once that is known. */
  endTime: number | undefined;
  /** Every keyframe before `#last`, in order of time. */
  #earlier: Keyframe[] = [];
  #last: Keyframe;
  /** The velocity between the last two keyframes, for extrapolation. */
  #velocity: Vec3 = ORIGIN;
  #lag: number;
  #drawnTime = -Infinity;
  #drawnPose: Pose;

  constructor(time: number, pose: Pose, lag: number, neededLag: number) {
    this.#last = { time, pose, isJump: false };
    this.#lag = lag;
    this.neededLag = neededLag;
    this.#drawnPose = pose;
  }

  /** Returns a buffer with only the newest pose, as of `time` on a new clock. */
  restarted(time: number): InterpolationBuffer {
    return new InterpolationBuffer(time, this.#last.pose, this.neededLag, this.neededLag);
  }

  get lastTime(): number {
    return this.#last.time;
  }

  get keyframes(): number {
    return this.#earlier.length + 1;
  }

  /** Stops extrapolation, because the entity has not moved since its last keyframe. */
  rest(): void {
    this.#velocity = ORIGIN;
  }

  /** Whether extrapolation has carried the entity past its last keyframe. */
  get hasOvershot(): boolean {
    const { time, pose } = this.#last;
    return this.#drawnTime > time && !same(this.#drawnPose.position, pose.position);
  }

  /** Adds a keyframe in such a way that the drawn pose does not jump. `tick` is a tick's length. */
  push(sample: MotionSample, tick: number): void {
    const { pose, frameTime, newestTime, restTime, stillTime } = sample;
    let { isJump } = sample;
    const last = this.#last;
    const isLate = frameTime <= this.#drawnTime;
    if (isLate && isJump) {
      // The jump's time has been drawn already, so it happens at once, as its tick's events do.
      this.#earlier = [];
      this.#last = { time: frameTime, pose, isJump };
      this.#drawnPose = pose;
      this.#velocity = ORIGIN;
      return;
    }
    // Motion that is too late to play at its own time is played at the newest snapshot's.
    const due = isLate ? newestTime : Math.max(frameTime, last.time);
    const reached = isJump ? Infinity : Math.max(last.time, this.#drawnTime);
    const time = restTime !== undefined && restTime > reached ? restTime : due;

    const span = time - Math.max(stillTime, last.time);
    const [x, y, z] = minus(pose.position, last.pose.position);
    const isMoving = !isJump && restTime === undefined && span > 0;
    this.#velocity = isMoving ? [x / span, y / span, z / span] : ORIGIN;

    if (this.#drawnTime >= last.time) {
      // Playback has passed the last keyframe, so the new segment starts from the drawn pose.
      if (this.#drawnTime >= time) {
        // Ticks have stopped, and the relay is sending deferred motion, which plays over one tick.
        this.#lag += this.#drawnTime - (time - tick);
        this.#drawnTime = time - tick;
      }
      this.#earlier = [{ time: this.#drawnTime, pose: this.#drawnPose, isJump: false }];
    } else if (last.time < time) {
      this.#earlier.push(last);
    } else {
      // The new keyframe replaces the last one, which has not been played, and inherits its jump.
      isJump ||= last.isJump;
    }
    if (stillTime > reached && stillTime < time) {
      this.#earlier.push({ time: stillTime, pose: last.pose, isJump: false });
    }
    this.#last = { time, pose, isJump };
  }

  /** Drops the keyframes that cannot be drawn once the timeline has reached `time`. */
  forgetBefore(time: number): void {
    const earlier = this.#earlier;
    while (
      earlier.length > 0 &&
      (this.#keyframe(1).time <= time - this.#lag || earlier.length >= MAX_KEYFRAMES)
    ) {
      earlier.shift();
    }
  }

  /** Returns the pose to draw. */
  advance(step: TimeStep): Pose {
    if (this.endTime === undefined) {
      const blend = BLEND * step.moved;
      this.#lag += clamp(this.neededLag - this.#lag, -blend, blend);
    } else {
      // The lag shrinks to zero, so that the entity reaches its last keyframe as it is removed.
      const left = this.endTime - step.time;
      this.#lag *= left > 0 ? left / (left + step.moved) : 0;
    }
    // While the timeline is stalled, the entity plays on through its remaining keyframes. That also
    // brings it to its true pose when ticks stop.
    const unplayed = this.#last.time - (step.time - this.#lag);
    this.#lag = Math.max(this.#lag - clamp(unplayed, 0, step.stalled), 0);

    // A jump does not wait for the lag: it belongs with its tick's blocks, events and parent.
    for (let index = this.#earlier.length; index > 0; index--) {
      const keyframe = this.#keyframe(index);
      if (keyframe.isJump && keyframe.time <= step.time) {
        this.#earlier.splice(0, index);
        break;
      }
    }
    this.forgetBefore(step.time);

    const time = step.time - this.#lag;
    let pose = this.poseAt(time);
    // Until the lag has grown to fit a slower rate, extrapolation covers the difference.
    const extrapolation = Math.min(time - this.#last.time, this.neededLag - this.#lag);
    if (extrapolation > 0)
      pose = new Pose(plus(pose.position, this.#velocity, extrapolation), pose.rotation);
    this.#drawnTime = time;
    this.#drawnPose = pose;
    return pose;
  }

  poseAt(time: number): Pose {
    if (time >= this.#last.time) return this.#last.pose;
    let after = 0;
    while (this.#keyframe(after).time <= time) after++;
    const from = this.#keyframe(Math.max(after - 1, 0));
    const to = this.#keyframe(after);
    if (after === 0 || to.isJump) return from.pose;
    return from.pose.interpolate(to.pose, (time - from.time) / (to.time - from.time));
  }

  #keyframe(index: number): Keyframe {
    return this.#earlier[index] ?? this.#last;
  }
}
