// A rotation stays packed in one number, so that a change is cheap to detect. An orientation is its
// 38 bits from the wire, and a yaw is its 16 bits less 65,536, which makes it negative.

import type { Rotation } from "../snapshot.js";
import type { Reader } from "./reader.js";

const YAW_STEP = (2 * Math.PI) / 65_536;
const COMPONENT_ZERO = 2047;
const f32 = Math.fround;

export function readYaw(reader: Reader): number {
  return reader.fixed("yaw", 2) - 65_536;
}

export function readOrientation(reader: Reader): number {
  return reader.fixed("orientation", 5) % 2 ** 38;
}

/** Rounds to 32 bits at each step, to give the same values as every other client. */
export function unpackRotation(packed: number): Rotation {
  if (packed < 0) return f32(((packed << 16) >> 16) * YAW_STEP);
  const component = (place: number): number => {
    const stored = Math.floor(packed / 4096 ** place) % 4096;
    return f32(f32((stored - COMPONENT_ZERO) / COMPONENT_ZERO) * f32(Math.SQRT1_2));
  };
  const a = component(0);
  const b = component(1);
  const c = component(2);
  const squares = f32(f32(f32(a * a) + f32(b * b)) + f32(c * c));
  const largest = f32(Math.sqrt(Math.max(0, f32(1 - squares))));
  const index = Math.floor(packed / 2 ** 36);
  if (index === 0) return [largest, a, b, c];
  if (index === 1) return [a, largest, b, c];
  return index === 2 ? [a, b, largest, c] : [a, b, c, largest];
}
