import { hex, ProtocolError, type Reader } from "./reader.js";
import { readOrientation, readYaw } from "./rotation.js";

export const MAX_COORDINATE = 2 ** 51 - 1;

const Bit = { X: 1, Y: 2, Z: 4, Yaw: 8, Orientation: 16, Absolute: 32, Teleport: 64 } as const;

export interface Motion {
  readonly kind: "delta" | "absolute" | "teleport";
  /** The coordinates are in quantisation steps. */
  readonly x: number;
  readonly y: number;
  readonly z: number;
  /** The packed rotation, for `unpackRotation`. */
  readonly rotation: number | undefined;
}

/** Reads what follows a motion's tag and slot. */
export function readMotion(tag: number, reader: Reader): Motion {
  const teleport = tag & Bit.Teleport;
  const delta = !(tag & Bit.Absolute);
  if ((teleport && delta) || (tag & Bit.Yaw && tag & Bit.Orientation)) {
    throw new ProtocolError(`unknown record tag ${hex(tag)}`);
  }
  const x = tag & Bit.X ? reader.signed("position", 2 * MAX_COORDINATE) : 0;
  const y = tag & Bit.Y ? reader.signed("position", 2 * MAX_COORDINATE) : 0;
  const z = tag & Bit.Z ? reader.signed("position", 2 * MAX_COORDINATE) : 0;
  let rotation: number | undefined;
  if (tag & Bit.Yaw) rotation = readYaw(reader);
  if (tag & Bit.Orientation) rotation = readOrientation(reader);
  return { kind: teleport ? "teleport" : delta ? "delta" : "absolute", x, y, z, rotation };
}
