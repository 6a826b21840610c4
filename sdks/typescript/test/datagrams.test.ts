// What a player sees when motion travels in datagrams.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Scene } from "viewcast-client";
import { assertNear, pairs } from "./support/checks.js";
import { datagram, frame, type FrameRecord, record, WELCOME } from "./support/frames.js";
import { seeded } from "./support/random.js";
import { FRAME, TICK } from "./support/scene-fixture.js";

const { enter, place, sample } = record;
/** The walkers' speed, in units a second. */
const SPEED = 2;

/** `arrivalsOf` gives what comes in each tick after the first frame. Returns each x, by id, as drawn. */
function play(first: FrameRecord[], ticks: number, arrivalsOf: (tick: number) => Uint8Array[]) {
  const scene = new Scene({ ...WELCOME, datagrams: true });
  const drawn: { time: number; xs: number[] }[] = [];
  for (let tick = 1; tick <= ticks; tick++) {
    for (const bytes of tick === 1 ? [frame(1, 1, first)] : arrivalsOf(tick)) {
      if (bytes[0] === 5) scene.receiveDatagram(bytes, tick * TICK);
      else scene.receive(bytes, tick * TICK);
    }
    for (let count = 0; count < 3; count++) {
      scene.advance(FRAME);
      const xs = [...scene.entities.values()].map(({ pose }) => pose.position[0]);
      if (xs.length > 0) drawn.push({ time: scene.renderTime ?? NaN, xs });
    }
  }
  return { scene, drawn };
}

test("walkers stay smooth through loss when a tick has many datagrams", () => {
  for (const [loss, mostHitches] of [
    [0.05, 0.01],
    [0.2, 0.03],
  ] as const) {
    const { random } = seeded(3);
    const handles = [...Array(10).keys()];
    const first = handles.flatMap((handle) => [
      enter(handle, BigInt(handle)),
      place(handle, [0, 0, 0]),
    ]);
    const { drawn } = play(first, 300, (tick) =>
      handles
        .filter(() => random() >= loss)
        .map((handle) =>
          datagram(tick, [sample(handle, [tick * TICK * SPEED, 0, 0])], {
            number: tick * handles.length + handle,
          }),
        ),
    );
    const steps = pairs(drawn.slice(200)).flatMap(([a, b]) =>
      b.xs.map((x, id) => x - (a.xs[id] ?? NaN)),
    );
    const share = steps.filter((step) => step < 0.75 * SPEED * FRAME).length / steps.length;
    assert.ok(share < mostHitches, `${share} of frames at a loss of ${loss}`);
  }
});

test("a late change of parent is drawn in one place", () => {
  const first = [enter(0, 1n), place(0, [2, 0, 0]), enter(1, 2n), place(1, [3, 0, 0])];
  const reparenting = frame(2, 20, [record.traits(1, 1, 0), place(1, [1, 0, 0])]);
  const { scene, drawn } = play(first, 40, (tick) => [
    datagram(tick),
    ...(tick === 24 ? [reparenting] : []),
  ]);
  assert.deepEqual(new Set(drawn.map(({ xs }) => xs[1])), new Set([3]));
  assert.equal(scene.entities.get(2n)?.parent, 1n);
});

test("an entity whose wake is late starts from rest when it did", () => {
  const wake = frame(2, 51, [record.wake(0, 50_000)]);
  const { drawn } = play([enter(0, 1n), place(0, [0, 0, 0])], 70, (tick) => [
    tick <= 50
      ? datagram(tick)
      : datagram(tick, [sample(0, [(tick - 50) * TICK * SPEED, 0, 0])], { follows: 2 }),
    ...(tick === 57 ? [wake] : []),
  ]);
  for (const { time, xs } of drawn) assertNear(xs[0], Math.max(time - 2.5, 0) * SPEED);
});

test("a datagram neither overtakes an enter nor lands on the next entity in its handle", () => {
  const arrivals = [
    datagram(3, [sample(0, [71, 0, 0])], { follows: 2, needs: 2 }),
    frame(2, 3, [record.leave(0), enter(0, 2n), place(0, [70, 0, 0])]),
    datagram(2, [sample(0, [2, 0, 0])]),
  ];
  const { drawn } = play([enter(0, 1n), place(0, [1, 0, 0])], 20, (tick) => [
    arrivals[tick - 3] ?? datagram(tick),
  ]);
  assert.deepEqual(new Set(drawn.flatMap(({ xs }) => xs)), new Set([1, 70]));
});
