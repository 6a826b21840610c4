import assert from "node:assert/strict";
import { test } from "node:test";
import { ProtocolError, Replica, Scene } from "viewcast-client";
import { Splitter } from "../src/wire/lengths.js";
import { decodeMessage } from "../src/wire/messages.js";
import { workedExample } from "./support/example.js";
import { datagram, frame, record, signed, varint, welcome, WELCOME } from "./support/frames.js";
import { seeded } from "./support/random.js";
import { prefixed } from "./support/session.js";

const { enter, traits, leave, delta } = record;
const FAR = 2 ** 51 - 1;
const chain = Array.from({ length: 258 }, (_, slot) => enter(slot, BigInt(slot), slot - 1));

const FAULTS: [string, number[][]][] = [
  ["unknown record tag 0x00", [[0]]],
  ["unknown record tag 0xc0", [enter(0, 1n), [0xc0, 0]]],
  ["unknown record tag 0xb8", [enter(0, 1n), [0xb8, 0]]],
  ["slot 4 holds no entity", [enter(0, 1n, 4)]],
  ["slot 0 entered twice", [enter(0, 1n), enter(0, 2n)]],
  ["entity 1 entered twice", [enter(0, 1n), enter(1, 1n)]],
  ["entity 1 would be its own ancestor", [enter(0, 1n), enter(1, 2n, 0), traits(0, 1, 1)]],
  ["entity 1 left before its children", [enter(0, 1n), enter(1, 2n, 0), leave(0)]],
  ["entity 1 has no position to add a delta to", [enter(0, 1n), delta(0, [1, 0, 0])]],
  ["entity 1 is beyond the largest coordinate", [enter(0, 1n), [0xa1, 0, ...signed(FAR + 1)]]],
  ["the message's position is out of range", [enter(0, 1n), [0xa1, 0, ...signed(2 * FAR + 1)]]],
  ["the message's rate is out of range", [enter(0, 1n), record.rate(0, 8)]],
  ["the message's slot is out of range", [leave(2 ** 32)]],
  ["the message's entity id is out of range", [enter(0, 2n ** 64n)]],
  ["the message ends inside its message data", [[10, 1, ...varint(2n ** 64n - 1n)]]],
  [
    "the view has more than 256 ancestors of one entity",
    [...chain, enter(300, 300n), traits(300, 1, 257)],
  ],
  ["the view has more than 262144 changes in one frame", [Array<number>(300_000).fill(11)]],
];

for (const [message, records] of FAULTS) {
  test(`refuses a frame where ${message}`, () => {
    const replica = new Replica(WELCOME);
    assert.throws(() => replica.apply(frame(1, 1, records)), new ProtocolError(message));
    assert.throws(() => replica.apply(frame(1, 1)), /an earlier frame was malformed/);
  });
}

test("refuses a frame out of sequence", () => {
  assert.throws(
    () => new Replica(WELCOME).apply(frame(2, 1)),
    /frame 2 came where frame 1 was due/,
  );
});

const DATAGRAM_FAULTS: [string, Uint8Array][] = [
  ["the message ends inside its kind", new Uint8Array()],
  ["message kind 0x02 is not a datagram", frame(2, 2)],
  ["the message ends inside its needed frame", Uint8Array.of(5, 1, 1)],
  ["record tag 0x87 does not belong in a datagram", datagram(2, [delta(0, [1, 0, 0])])],
  ["record tag 0xe7 does not belong in a datagram", datagram(2, [record.teleport(9, [1, 0, 0])])],
  ["record tag 0x01 does not belong in a datagram", datagram(2, [enter(1, 2n)])],
  ["unknown record tag 0xb8", datagram(2, [[0xb8, 9]])],
  ["entity 1 is beyond the largest coordinate", datagram(2, [[0xa1, 0, ...signed(FAR + 1)]])],
  ["the message ends inside its input state", datagram(2, [[12, 1, ...varint(2 ** 40)]])],
];

for (const [message, bytes] of DATAGRAM_FAULTS) {
  test(`refuses a datagram where ${message}`, () => {
    const replica = new Replica(WELCOME);
    replica.apply(frame(1, 1, [enter(0, 1n)]));
    assert.throws(() => replica.applyDatagram(bytes), new ProtocolError(message));
  });
}

const EXAMPLE = workedExample().filter(([kind = 0]) => kind < 0x10 && kind !== 5);
const MOTIONS = [
  record.place(0, [1, 2, 3], 90),
  record.place(3, [0, 1, 0]),
  record.inputAck(1, "s"),
];
/** The example, and the same with a datagram after each frame. */
const MESSAGES = [
  ...EXAMPLE,
  welcome({ ...WELCOME, datagrams: true }),
  ...EXAMPLE.filter(([kind]) => kind === 2).flatMap((bytes, index) => [
    bytes,
    datagram(9 + 3 * index, MOTIONS, { follows: index + 1 }),
  ]),
];

/** Plays the example with one message corrupted. Returns whether that was refused. */
function refuses(index: number, corrupt: Uint8Array): boolean {
  const scene = new Scene(WELCOME);
  let refused = false;
  MESSAGES.forEach((valid, at) => {
    const bytes = at === index ? corrupt : valid;
    try {
      const message = valid[0] === 5 ? undefined : decodeMessage(bytes);
      if (!message) scene.receiveDatagram(bytes, at / 20);
      if (message?.kind === "welcome") scene.reconnect(message.welcome);
      if (message?.kind === "frame") scene.receive(bytes, at / 20);
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      refused = true;
    }
    scene.advance(0.05);
  });
  scene.advance(1);
  return refused;
}

test("every truncation applies or gives a ProtocolError", () => {
  assert.equal(refuses(-1, new Uint8Array()), false);
  for (const [index, message] of MESSAGES.entries()) {
    const refused = [...message.keys()].filter((size) => refuses(index, message.slice(0, size)));
    assert.ok(refused.length > message.length / 2);
  }
});

test("seeded mutations apply or give a ProtocolError", () => {
  const { below } = seeded(1);
  let refused = 0;
  for (let round = 0; round < 20_000; round++) {
    const index = below(MESSAGES.length);
    const bytes = [...(MESSAGES[index] ?? [])];
    for (let edits = 1 + below(3); edits > 0; edits--) {
      const added = [[], [below(256)], [below(16)], varint(2n ** BigInt(below(65)) - 1n)][below(4)];
      bytes.splice(below(bytes.length), below(3), ...(added ?? []));
    }
    if (refuses(index, Uint8Array.from(bytes))) refused++;
  }
  assert.ok(refused > 5000 && refused < 19_500, `${refused} were refused`);
});

/** The messages of a stream that comes in random chunks, and then its fault. */
function split(stream: number[], below: (limit: number) => number): (number[] | string)[] {
  const splitter = new Splitter();
  const found: (number[] | string)[] = [];
  try {
    for (let at = 0; at < stream.length;) {
      const chunk = Uint8Array.from(stream.slice(at, at + below(below(300) + 2)));
      at += chunk.length;
      for (const message of splitter.split(chunk)) found.push([...message]);
    }
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    return [...found, error.message];
  }
  return splitter.isMidMessage ? [...found, "unfinished"] : found;
}

test("a stream gives the same messages or fault however it is cut or spoilt", () => {
  const { below } = seeded(2);
  const messages = [[], ...EXAMPLE, frame(1, 1, [record.message(1, "x".repeat(300))]), []];
  const outcomes = new Set<string>();
  for (let round = 0; round < 500; round++) {
    const stream = prefixed(...messages);
    assert.deepEqual(
      split(stream, below),
      messages.map((message) => [...message]),
    );
    stream.splice(below(100), below(3), ...varint(2n ** BigInt(below(72)) - 1n));
    const found = split(stream, below);
    assert.deepEqual(
      found,
      split(stream, () => stream.length),
    );
    const last = found.at(-1);
    outcomes.add(typeof last === "string" ? last.replace(/\d+/, "N") : "sound");
  }
  assert.deepEqual([...outcomes].sort(), [
    "a message of N bytes is over 16777216",
    "sound",
    "the message's length is out of range",
    "unfinished",
  ]);
});

test("a length alone takes no memory, and may be padded", () => {
  const before = process.memoryUsage().arrayBuffers;
  const splitters = Array.from({ length: 20 }, () => new Splitter());
  for (const splitter of splitters) {
    assert.deepEqual([...splitter.split(Uint8Array.of(...varint(16 << 20), 2))], []);
  }
  assert.ok(process.memoryUsage().arrayBuffers - before < 1 << 20);
  assert.ok(splitters.every(({ isMidMessage }) => isMidMessage));
  assert.deepEqual(
    split([0x81, 0x80, 0, 7], () => 1),
    [[7]],
  );
});
