// One entity's path: its poses by time, and the delay at which they are played.

import { clamp } from "../clamp.js";
import { minus, ORIGIN, plus, same, type Vec3 } from "../geometry.js";
import { Pose } from "../pose.js";

/** How much slower or faster an entity plays while its lag changes with its rate. */
const BLEND = 0.1;
/** Only frames that are far closer together than their tick rate says come near this. */
const MAX_KEYFRAMES = 512;

interface Keyframe {
  readonly time: number;
  readonly pose: Pose;
  /** Nothing is drawn between the point before and this one. */
  readonly isJump: boolean;
}

/** What a frame says of an entity's motion. Times are the game's, in seconds. */
export interface MotionSample {
  readonly pose: Pose;
  readonly frameTime: number;
  /** The newest frame's or datagram's. */
  readonly newestTime: number;
  /** When it reached the pose, if it has been at rest since. */
  readonly restTime: number | undefined;
  /** The latest time at which it is known to have still had its previous pose. */
  readonly stillTime: number | undefined;
  readonly isJump: boolean;
}

/** One step of the scene's timeline. */
export interface TimeStep {
  readonly time: number;
  readonly moved: number;
  /** How much of the step the timeline spent waiting for a frame. */
  readonly stalled: number;
}

export class InterpolationBuffer {
  /** The lag at which its next pose always arrives in time: its interval, less a tick. */
  neededLag: number;
  /** When it is removed, once that is known. */
  endTime: number | undefined;
  /** In order of time. The last one follows them. */
  #earlier: Keyframe[] = [];
  #last: Keyframe;
  /** Between the last two poses received. */
  #velocity: Vec3 = ORIGIN;
  /** How far behind the timeline it plays. */
  #lag: number;
  #drawnTime = -Infinity;
  #drawnPose: Pose;

  constructor(time: number, pose: Pose, lag: number, neededLag: number) {
    this.#last = { time, pose, isJump: false };
    this.#lag = lag;
    this.neededLag = neededLag;
    this.#drawnPose = pose;
  }

  /** A track with only the newest pose, as of `time` on a new clock. */
  restarted(time: number): InterpolationBuffer {
    return new InterpolationBuffer(time, this.#last.pose, this.neededLag, this.neededLag);
  }

  get lastTime(): number {
    return this.#last.time;
  }

  get keyframes(): number {
    return this.#earlier.length + 1;
  }

  /** It has not moved since its last pose. */
  rest(): void {
    this.#velocity = ORIGIN;
  }

  /** Whether it is drawn past its last pose, on a guess. */
  get hasOvershot(): boolean {
    const { time, pose } = this.#last;
    return this.#drawnTime > time && !same(this.#drawnPose.position, pose.position);
  }

  /** Extends the path so that what is being drawn does not jump. `tick` is a tick's length. */
  push(
    { pose, frameTime, newestTime, restTime, stillTime, isJump }: MotionSample,
    tick: number,
  ): void {
    const last = this.#last;
    const isLate = frameTime <= this.#drawnTime;
    if (isLate && isJump) {
      // At once, as its tick's notices are.
      this.#earlier = [];
      this.#last = { time: frameTime, pose, isJump };
      this.#drawnPose = pose;
      this.#velocity = ORIGIN;
      return;
    }
    // What was overtaken, and is too late to be played at its own time, counts as new.
    const due = isLate ? newestTime : Math.max(frameTime, last.time);
    const reached = isJump ? Infinity : Math.max(last.time, this.#drawnTime);
    const time = restTime !== undefined && restTime > reached ? restTime : due;

    const span = time - Math.max(stillTime ?? last.time, last.time);
    const [x, y, z] = minus(pose.position, last.pose.position);
    const isMoving = !isJump && restTime === undefined && span > 0;
    this.#velocity = isMoving ? [x / span, y / span, z / span] : ORIGIN;

    if (this.#drawnTime >= last.time) {
      // It has run out of path, so the new stretch starts from where it is drawn.
      if (this.#drawnTime >= time) {
        // Ticks have stopped, and this is motion that was owed. It takes a tick to play.
        this.#lag += this.#drawnTime - (time - tick);
        this.#drawnTime = time - tick;
      }
      this.#earlier = [{ time: this.#drawnTime, pose: this.#drawnPose, isJump: false }];
    } else if (last.time < time) {
      this.#earlier.push(last);
    } else {
      isJump ||= last.isJump;
    }
    if (stillTime !== undefined && stillTime > reached && stillTime < time) {
      this.#earlier.push({ time: stillTime, pose: last.pose, isJump: false });
    }
    this.#last = { time, pose, isJump };
  }

  /** Drops what will not be drawn, given that the timeline will not be before `time` again. */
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
      // It must be at the end of its path when it goes.
      const left = this.endTime - step.time;
      this.#lag *= left > 0 ? left / (left + step.moved) : 0;
    }
    // While the timeline waits, an entity plays out what it has. That also brings it to its true
    // pose when ticks stop.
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
    // Until the lag has grown to fit a slower rate, a guess covers the difference.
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
