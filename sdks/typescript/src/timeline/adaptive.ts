// The default pace: just late enough for nearly every snapshot to have arrived.
//
// Playback stalls when it passes the newest snapshot. So this watches the newest snapshot's *age*:
// the sum of all steps, less that snapshot's time. Its usual low point is the *base*, which follows
// latency and clock drift. How far its peaks rise over the base is what the link *needs*. Playback
// aims at the base plus a *margin* that covers most needs.

import { clamp } from "../clamp.js";

/** The first margin, in send intervals. */
const FIRST_JITTER_SAMPLE = 1.65;
/** Added to the need, in send intervals, for the steering's own error. */
const SLACK = 0.1;
/** The share of needs left uncovered. Covering all would make one hiccup cost seconds of delay. */
const UNCOVERED = 0.06;
/** Needs are remembered for this long, within these counts. */
const MEMORY_SECONDS = 4;
const MIN_SAMPLES = 16;
const MAX_SAMPLES = 240;
/** The time constant with which the base follows the age. */
const MIN_DELAY_SECONDS = 0.3;
/** An age further from the base than this, and than two margins, is a new level and not jitter. */
const SHIFT_SECONDS = 0.1;
/** The time constant with which playback closes on its aim, and the bounds on doing so. */
const STEER_SECONDS = 0.25;
const MAX_SLOWDOWN = 0.15;
const MAX_CATCHUP = 0.1;
/** Further behind than this, and than two intervals, catching up would be seconds of fast motion. */
const JUMP_SECONDS = 0.2;

/** A silence this long says nothing about the link's jitter. */
export function pauseSeconds(sendInterval: number): number {
  return Math.max(4 * sendInterval, 1);
}

export class Adaptive {
  targetDelay: number;
  timeScale = 1;
  spareIntervals = 0;
  readonly #interval: number;
  /** The sum of all steps. */
  #clock = 0;
  /** The newest snapshot's time, as of the last step. */
  #newest = 0;
  #minDelay = 0;
  /** Ages that have gone into the base since its last shift. The first few are simply averaged. */
  #ages = 1;
  readonly #jitterSamples: number[];

  constructor(interval: number) {
    this.#interval = interval;
    this.#jitterSamples = [FIRST_JITTER_SAMPLE * interval];
    this.targetDelay = (FIRST_JITTER_SAMPLE + SLACK) * interval;
  }

  /** The time to draw after a step, if there were snapshots enough. It is never before `time`. */
  advance(time: number | undefined, dt: number, newest: number, extraDelay: number): number {
    if (time === undefined) {
      this.#newest = newest;
      this.#minDelay = -newest;
      return newest - this.targetDelay - extraDelay;
    }
    const peak = this.#clock - this.#newest;
    this.#clock += dt;
    if (newest > this.#newest) {
      this.#newest = newest;
      this.#observe(peak, this.#clock - newest, dt);
    }
    const target = this.#clock - this.#minDelay - this.targetDelay - extraDelay;
    const behind = target - (time + dt);
    if (behind > Math.max(JUMP_SECONDS, 2 * this.#interval)) {
      this.timeScale = 1;
      return target;
    }
    this.timeScale = 1 + clamp(behind / Math.max(STEER_SECONDS, dt), -MAX_SLOWDOWN, MAX_CATCHUP);
    return time + dt * this.timeScale;
  }

  /** A newer snapshot has brought the age down from `peak` to `age`. */
  #observe(peak: number, age: number, dt: number): void {
    const shift = Math.max(SHIFT_SECONDS, 2 * this.targetDelay);
    const jitterSample = Math.max(peak, age) - this.#minDelay;
    const isPause = jitterSample >= pauseSeconds(this.#interval);
    if (Math.abs(age - this.#minDelay) > shift) {
      this.#minDelay = age;
      this.#ages = 1;
      // It may yet be jitter, so the margin may grow, but by steps.
      if (!isPause) this.#remember(Math.min(jitterSample, shift));
      return;
    }
    this.#ages++;
    const weight = clamp(Math.max(dt, this.#interval) / MIN_DELAY_SECONDS, 1 / this.#ages, 1);
    this.#minDelay += (age - this.#minDelay) * weight;
    if (!isPause) this.#remember(jitterSample);
  }

  #remember(jitterSample: number): void {
    const jitterSamples = this.#jitterSamples;
    const memory = Math.floor(clamp(MEMORY_SECONDS / this.#interval, MIN_SAMPLES, MAX_SAMPLES));
    if (jitterSamples.length >= memory) jitterSamples.shift();
    jitterSamples.push(jitterSample);
    const uncovered = Math.floor(jitterSamples.length * UNCOVERED);
    const covered =
      new Float64Array(jitterSamples).sort()[jitterSamples.length - 1 - uncovered] ?? jitterSample;
    // Frames in step with the snapshots hide part of the need, until their phase slips.
    const least = (1 + this.spareIntervals) * this.#interval;
    this.targetDelay = Math.max(covered, least) + SLACK * this.#interval;
  }
}
