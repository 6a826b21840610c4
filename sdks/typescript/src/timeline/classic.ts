// The classic playback rate: one of three speeds, with a delay from the deviation of arrivals.

/** The settings of `Timeline.classic`. The defaults are those that Mirror had in 2022. */
export interface ClassicSettings {
  /** Seconds between snapshots. */
  readonly sendInterval: number;
  /** The delay in send intervals, when it is not dynamic. Default 2. */
  readonly bufferMultiplier?: number;
  /** Makes the delay one send interval, the deviation of arrivals, and the tolerance. Default true. */
  readonly dynamic?: boolean;
  /** The safety margin in a dynamic delay, in send intervals. Default 1. */
  readonly tolerance?: number;
  /** How much faster the timeline plays when it is behind, as a fraction. Default 0.01. */
  readonly catchupSpeed?: number;
  /** How much slower the timeline plays when it is ahead, as a fraction. Default 0.01. */
  readonly slowdownSpeed?: number;
  /** How far behind the timeline must be to speed up, in send intervals. Default 1. */
  readonly catchupThreshold?: number;
  /** How far ahead the timeline must be to slow down, in send intervals. Default 1. */
  readonly slowdownThreshold?: number;
  /** The seconds over which the timeline's drift is averaged. Default 1. */
  readonly driftSeconds?: number;
  /** The seconds over which the gaps between arrivals are averaged. Default 2. */
  readonly deliverySeconds?: number;
}

export class Classic {
  readonly settings: ClassicSettings;
  delay: number;
  timeScale = 1;
  readonly #fixedDelay: number;
  readonly #drift: Average;
  readonly #delivery: Average;

  constructor(settings: ClassicSettings) {
    const { sendInterval, bufferMultiplier = 2, driftSeconds = 1, deliverySeconds = 2 } = settings;
    this.settings = settings;
    this.#fixedDelay = sendInterval * bufferMultiplier;
    this.delay = this.#fixedDelay;
    this.#drift = new Average(driftSeconds / sendInterval);
    this.#delivery = new Average(deliverySeconds / sendInterval);
  }

  /** This runs before each insert, so the delay depends only on the earlier snapshots. */
  adjustDelay(extraDelay: number): void {
    const { sendInterval, dynamic = true, tolerance = 1 } = this.settings;
    const needed = sendInterval * (1 + tolerance) + Math.sqrt(this.#delivery.variance);
    this.delay = (dynamic ? needed : this.#fixedDelay) + extraDelay;
  }

  /**
   * `gap` is between the arrivals of the two newest snapshots, and `lead` is how far the one just
   * inserted is ahead of the timeline.
   */
  observe(gap: number | undefined, lead: number): void {
    const { sendInterval, catchupThreshold = 1, slowdownThreshold = 1 } = this.settings;
    const { catchupSpeed = 0.01, slowdownSpeed = 0.01 } = this.settings;
    if (gap !== undefined) this.#delivery.add(gap);
    const behind = this.#drift.add(lead) - this.delay;
    if (behind > sendInterval * catchupThreshold) this.timeScale = 1 + catchupSpeed;
    else if (behind < -sendInterval * slowdownThreshold) this.timeScale = 1 - slowdownSpeed;
    else this.timeScale = 1;
  }
}

/** An exponential moving average, with its variance. */
class Average {
  variance = 0;
  readonly #weight: number;
  #mean: number | undefined;

  constructor(samples: number) {
    this.#weight = Math.min(2 / (samples + 1), 1);
  }

  /** Returns the new mean. */
  add(sample: number): number {
    this.#mean ??= sample;
    const error = sample - this.#mean;
    this.#mean += this.#weight * error;
    this.variance = (1 - this.#weight) * (this.variance + this.#weight * error * error);
    return this.#mean;
  }
}
