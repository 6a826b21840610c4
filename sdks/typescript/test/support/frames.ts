// The relay's side of the protocol, written from docs/protocol.md.

import type { Vec3, Welcome } from "viewcast-client";

export const WELCOME: Welcome = {
  viewer: 7n,
  connection: 1n,
  tickRate: 20,
  precision: 0.001,
  upAxis: "y",
  datagrams: false,
  maxInputBytes: 4096,
  inputsPerSecond: 512,
  inputsAtOnce: 512,
};

export const Flag = { More: 1, Synced: 2, Partial: 4, Restart: 8 } as const;

export function varint(value: number | bigint): number[] {
  const low = Number(BigInt(value) & 0x7fn);
  const rest = BigInt(value) >> 7n;
  return rest ? [low | 0x80, ...varint(rest)] : [low];
}

export const signed = (value: number): number[] => varint(value < 0 ? -2 * value - 1 : 2 * value);
const text = (data: string): number[] => [...varint(Buffer.byteLength(data)), ...Buffer.from(data)];
const float = (value: number): number[] => [...new Uint8Array(Float64Array.of(value).buffer)];

export function welcome(of = WELCOME): Uint8Array {
  const world = [...float(of.tickRate), ...float(of.precision), 1];
  const limits = [of.maxInputBytes, of.inputsPerSecond, of.inputsAtOnce].flatMap(varint);
  return Uint8Array.of(1, 1, Number(of.datagrams), 7, 1, ...world, ...limits);
}

export function close(reason: number, retry: number, millis = 0): Uint8Array {
  return Uint8Array.of(3, reason, retry, ...varint(millis), ...text("because"));
}

export function pong(number: number): Uint8Array {
  return Uint8Array.of(4, ...varint(number));
}

/** Tick n is at n / 20 s, unless `micros` says otherwise. */
export function frame(
  sequence: number,
  tick: number,
  records: number[][] = [],
  { flags = Flag.Synced, micros = tick * 50_000 }: { flags?: number; micros?: number } = {},
): Uint8Array {
  const header = [2, flags, ...varint(sequence), ...varint(tick), ...varint(micros)];
  return new Uint8Array(header.concat(...records));
}

export function datagram(
  tick: number,
  records: number[][] = [],
  { follows = 1, needs = 1, number = tick } = {},
): Uint8Array {
  const header = [5, ...[number, follows, needs, tick, tick * 50_000].flatMap(varint)];
  return new Uint8Array(header.concat(...records));
}

function motion(tag: number, slot: number, position: Vec3, degrees?: number): number[] {
  const steps = position.flatMap((coordinate) => signed(Math.round(coordinate * 1000)));
  if (degrees === undefined) return [tag | 7, ...varint(slot), ...steps];
  const yaw = Math.round((degrees / 360) * 65_536);
  return [tag | 15, ...varint(slot), ...steps, yaw & 0xff, (yaw >> 8) & 0xff];
}

export const record = {
  enter: (slot: number, id: bigint, parent = -1) => [
    1,
    ...varint(slot),
    ...varint(id),
    1,
    ...varint(parent + 1),
  ],
  traits: (slot: number, entityClass: number, parent = -1) => [
    2,
    ...varint(slot),
    entityClass,
    ...varint(parent + 1),
  ],
  clear: (slot: number, mask: bigint) => [3, slot, ...varint(mask)],
  wake: (slot: number, microsAgo: number) => [4, slot, ...varint(microsAgo)],
  rest: (slot: number, microsAgo: number) => [5, slot, ...varint(microsAgo)],
  rate: (slot: number, shift: number) => [6, slot, shift],
  event: (slot: number, kind: number, data = "") => [7, slot, kind, ...text(data)],
  leave: (slot: number) => [8, ...varint(slot)],
  message: (kind: number, data = "") => [10, kind, ...text(data)],
  inputAck: (sequence: number, state = "") => [12, ...varint(sequence), ...text(state)],
  avatar: (slot: number) => [13, slot + 1],
  block: (slot: number, id: number, data: string) => [0x40 + id, slot, ...text(data)],
  delta: (slot: number, by: Vec3) => motion(0x80, slot, by),
  place: (slot: number, at: Vec3, degrees?: number) => motion(0xa0, slot, at, degrees),
  teleport: (slot: number, to: Vec3) => motion(0xe0, slot, to),
};
