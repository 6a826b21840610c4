import { clamp } from "./clamp.js";
import {
  angle,
  inverse,
  length,
  minus,
  multiply,
  normalise,
  ORIGIN,
  plus,
  slerp,
  IDENTITY,
} from "./geometry.js";
import { Pose } from "./pose.js";

/** Less than this, in world units, radians or seconds, is only rounding. */
const NEGLIGIBLE = 1e-9;
const NO_OFFSET = new Pose();

/** The bounds on a correction. The defaults suit a person on foot, in metres. */
export interface CorrectionSettings {
  /** The world's, in Hz. It only sets the default budget. */
  tickRate: number;
  /** The seconds in which an offset is to be paid down. Default three ticks, within 0.15 to 0.5. */
  budget?: number;
  /** The fastest that an offset shrinks, in units a second. Default 5. */
  maxSpeed?: number;
  /** The same, in radians a second. Default 2π. */
  maxTurnSpeed?: number;
  /** A longer offset snaps at once. Default 2. */
  snapDistance?: number;
  /** The same, in radians. Default π/2. */
  snapAngle?: number;
  /** A shorter offset counts as paid, so the next error gets a fresh budget. Default 0.01. */
  distanceTolerance?: number;
  /** The same, in radians. Default one degree. */
  angleTolerance?: number;
}

/**
 * What a correction did with an error: there was `nothing` to do; it was `merged` into the offset
 * being paid, within that one's budget; it `replaced` one as good as paid, with a fresh budget; or
 * it was too large to hide, and the drawn pose `snapped` to the true one. Later versions may add
 * outcomes.
 */
export type Corrected = "nothing" | "merged" | "replaced" | "snapped";

/**
 * A visual offset, kept apart from the true pose and paid down within a budget of time.
 *
 * Steady small errors never snap, and a lasting divergence always does.
 */
export class Correction {
  readonly settings: Required<Omit<CorrectionSettings, "tickRate">>;
  #offset = NO_OFFSET;
  /** What is left of the budget. */
  #secondsLeft = 0;
  #snaps = 0;

  constructor(settings: CorrectionSettings) {
    if (!(settings.tickRate > 0)) {
      throw new RangeError(`the tick rate must be positive, not ${settings.tickRate}`);
    }
    this.settings = {
      budget: settings.budget ?? clamp(3 / settings.tickRate, 0.15, 0.5),
      maxSpeed: settings.maxSpeed ?? 5,
      maxTurnSpeed: settings.maxTurnSpeed ?? 2 * Math.PI,
      snapDistance: settings.snapDistance ?? 2,
      snapAngle: settings.snapAngle ?? Math.PI / 2,
      distanceTolerance: settings.distanceTolerance ?? 0.01,
      angleTolerance: settings.angleTolerance ?? Math.PI / 180,
    };
  }

  /** The true pose has just changed from `before` to `after`, and that should not show. */
  add(before: Pose, after: Pose): Corrected {
    const { settings } = this;
    const error = offsetBetween(after, before);
    if (isWithin(error, NEGLIGIBLE, NEGLIGIBLE)) return "nothing";
    const hadDecayed = isWithin(this.#offset, settings.distanceTolerance, settings.angleTolerance);
    const sum = applyOffset(this.#offset, error);
    this.#offset = new Pose(sum.position, normalise(sum.rotation));
    if (!isWithin(this.#offset, settings.snapDistance, settings.snapAngle)) {
      this.#snap();
      return "snapped";
    }
    if (!hadDecayed) return "merged";
    this.#secondsLeft = settings.budget;
    return "replaced";
  }

  /** Pays for `dt` seconds. However they are divided into frames, the result is the same. */
  advance(dt: number): void {
    dt = dt > 0 ? dt : 0;
    const excess = dt - this.#secondsLeft;
    this.#decay(dt);
    if (this.#secondsLeft > 0 || isWithin(this.#offset, 0, 0)) return;
    const { budget, maxSpeed, maxTurnSpeed } = this.settings;
    if (isWithin(this.#offset, maxSpeed * budget, maxTurnSpeed * budget)) {
      this.#secondsLeft = budget;
      this.#decay(excess);
    } else {
      this.#snap();
    }
  }

  /** Pays evenly over what is left of the budget, as far as the speeds allow. */
  #decay(seconds: number): void {
    const dt = Math.min(seconds, this.#secondsLeft);
    if (dt <= 0) return;
    const even = dt / this.#secondsLeft;
    const share = (size: number, speed: number): number =>
      size > 0 ? Math.min(even, (speed * dt) / size) : 1;
    const { position, rotation } = this.#offset;
    const moved = share(length(position), this.settings.maxSpeed);
    const turned = share(angle(rotation), this.settings.maxTurnSpeed);
    this.#offset = new Pose(
      plus(ORIGIN, position, 1 - moved),
      turned < 1 ? slerp(rotation, IDENTITY, turned) : IDENTITY,
    );
    this.#secondsLeft -= dt;
    // Or rounding would decide, by frame rate, whether a budget ends just before an ack or after it.
    if (this.#secondsLeft < NEGLIGIBLE) this.#secondsLeft = 0;
  }

  /** The pose to draw, given the true one. */
  apply(pose: Pose): Pose {
    return applyOffset(this.#offset, pose);
  }

  /** Drops the offset without counting a snap, as when the game itself teleports the avatar. */
  clear(): void {
    this.#offset = NO_OFFSET;
    this.#secondsLeft = 0;
  }

  #snap(): void {
    this.clear();
    this.#snaps++;
  }

  /** How many times the drawn pose has jumped. */
  get snaps(): number {
    return this.#snaps;
  }
}

// An offset is a move and a turn in world axes. Unlike a parent's, the turn does not swing the position.

export function offsetBetween(from: Pose, to: Pose): Pose {
  const turn = normalise(multiply(to.rotation, inverse(from.rotation)));
  return new Pose(minus(to.position, from.position), turn);
}

export function applyOffset(offset: Pose, pose: Pose): Pose {
  return new Pose(plus(pose.position, offset.position), multiply(offset.rotation, pose.rotation));
}

/** False for an offset that is not a number, which therefore snaps. */
function isWithin(offset: Pose, distance: number, radians: number): boolean {
  return length(offset.position) <= distance && angle(offset.rotation) <= radians;
}
