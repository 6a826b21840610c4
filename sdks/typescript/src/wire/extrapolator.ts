// Motion on a reliable link: each sample comes as its miss of a guess that both ends make.

import { type BitReader, unzigzag, wrap } from "./bits.js";
import { checkCoordinate, type PackedPose, RotationKind } from "./packed-pose.js";
import { outOfRange } from "./reader.js";

const MAX_DELTA = 2 ** 30 - 1;
const MAX_AGE = 255;
const LEVEL_BITS = 7;

/** The motion of one coordinate, or of one component of a rotation. */
class Component {
  /** How far it went between the last two samples. */
  delta = 0;
  /** A running mean of the bits that its misses take, in quarters. */
  level = 8;

  readState(bits: BitReader): void {
    this.level = bits.unsigned(LEVEL_BITS);
    this.delta = this.readOffset(bits);
  }

  readOffset(bits: BitReader): number {
    return bits.signed(this.level >> 2);
  }

  /** Reads a miss, and returns it added to the guess. */
  readDelta(bits: BitReader, age: number, interval: number): number {
    const { delta, level } = this;
    const number = bits.number(level >> 2);
    this.level = level + ((4 * (32 - Math.clz32(number)) - level + 1) >> 2);
    return (age === interval ? delta : Math.trunc((delta * age) / interval)) + unzigzag(number);
  }
}

/** What both ends know of the motion of one entity that the client follows. */
export class Extrapolator {
  /** The last sample. Each code that has a sample changes it in place. */
  readonly last: PackedPose;
  /** The codes since the last sample, and between the last two. */
  #age = 0;
  #interval = 1;
  readonly #x = new Component();
  readonly #y = new Component();
  readonly #z = new Component();
  readonly #a = new Component();
  readonly #b = new Component();
  readonly #c = new Component();

  /** The state for an entity that has stood still. */
  constructor(pose: PackedPose) {
    this.last = pose.clone();
  }

  /** Reads the state that ends a Pose record, into an extrapolator made from that record's pose. */
  readState(bits: BitReader): void {
    const { last } = this;
    this.#age = bits.number(0);
    this.#interval = bits.number(0) + 1;
    if (this.#age > MAX_AGE || this.#interval > MAX_AGE) throw outOfRange("extrapolator");
    this.#x.readState(bits);
    this.#y.readState(bits);
    this.#z.readState(bits);
    if (last.kind !== RotationKind.None) this.#a.readState(bits);
    if (last.kind === RotationKind.Orientation) {
      this.#b.readState(bits);
      this.#c.readState(bits);
    }
    if (!bits.flag()) return;
    last.x = checkCoordinate(last.x + this.#x.readOffset(bits));
    last.y = checkCoordinate(last.y + this.#y.readOffset(bits));
    last.z = checkCoordinate(last.z + this.#z.readOffset(bits));
    last.readRotation(bits);
  }

  /** Reads one code, and returns whether it had a sample. */
  readCode(bits: BitReader): boolean {
    if (this.#age < MAX_AGE) this.#age++;
    if (!bits.flag()) return false;
    const { last } = this;
    last.x = this.#move(last.x, this.#x, bits);
    last.y = this.#move(last.y, this.#y, bits);
    last.z = this.#move(last.z, this.#z, bits);
    if (last.kind === RotationKind.Yaw) last.a = this.#turn(last.a, this.#a, bits);
    else if (last.kind === RotationKind.Orientation) this.#readOrientation(bits);
    this.#interval = this.#age;
    this.#age = 0;
    return true;
  }

  #readOrientation(bits: BitReader): void {
    const { last } = this;
    if (bits.flag()) {
      last.readRotation(bits);
      this.#a.delta = this.#b.delta = this.#c.delta = 0;
    } else {
      last.a = this.#turn(last.a, this.#a, bits);
      last.b = this.#turn(last.b, this.#b, bits);
      last.c = this.#turn(last.c, this.#c, bits);
    }
  }

  #move(from: number, component: Component, bits: BitReader): number {
    const delta = component.readDelta(bits, this.#age, this.#interval);
    if (Math.abs(delta) > MAX_DELTA) throw outOfRange("motion");
    component.delta = delta;
    return checkCoordinate(from + delta);
  }

  #turn(from: number, component: Component, bits: BitReader): number {
    const { width } = this.last;
    component.delta = wrap(component.readDelta(bits, this.#age, this.#interval), width);
    return wrap(from + component.delta, width);
  }
}
