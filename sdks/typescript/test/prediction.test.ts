import assert from "node:assert/strict";
import { test } from "node:test";
import { Correction, Pose } from "viewcast-client";
import { assertNear } from "./support/checks.js";
import { predictWalker } from "./support/walker.js";

const FORWARD = { turn: 0, distance: 1 };
const at = (z: number) => ({ x: 0, z, yaw: 0 });

/** Adds an error at each ack, 30 a second, and notes the offset just before the next. */
function correct(frameRate: number, acks: number, errorOf: (ack: number) => number) {
  const correction = new Correction({ tickRate: 30 });
  const offset = () => correction.apply(new Pose()).position[0];
  return Array.from({ length: acks }, (_, ack) => {
    correction.add(new Pose([errorOf(ack), 0, 0]), new Pose());
    for (let frame = 0; frame < frameRate / 30; frame++) correction.advance(1 / frameRate);
    return { offset: offset(), snaps: correction.snaps };
  });
}

test("5 cm of error on every ack never snaps, and the offset stays bounded", () => {
  for (const { offset, snaps } of correct(60, 900, () => 0.05))
    assert.ok(offset < 0.25 && snaps === 0);
});

test("an error that keeps growing snaps within the budget", () => {
  const history = correct(60, 60, (ack) => 0.02 * ack);
  // Beyond this offset, the top speed would not remove it within the smoothing duration.
  const tooLarge = history.findIndex(({ offset }) => offset > 5 * 0.15);
  const snapped = history.findIndex(({ snaps }) => snaps > 0);
  assert.ok(tooLarge > 0 && snapped > tooLarge && (snapped - tooLarge) / 30 <= 0.15 + 1 / 30);
});

test("one error of 10 units snaps at once", () => {
  const predictor = predictWalker(30);
  predictor.predict(1, FORWARD);
  assert.equal(predictor.reconcile(1, at(11)), "snapped");
  assert.deepEqual([predictor.pose(0).position, predictor.snaps], [[0, 0, 11], 1]);
});

test("correction is alike at 30, 60 and 240 frames a second", () => {
  const errorOf = (ack: number) => (ack % 40 < 25 ? 0.02 * (ack % 40) : 0);
  const slow = correct(30, 120, errorOf);
  assert.ok(slow.some(({ snaps }) => snaps > 0) && slow.some(({ offset }) => offset > 0.3));
  for (const frameRate of [60, 240]) {
    for (const [ack, { offset, snaps }] of correct(frameRate, 120, errorOf).entries()) {
      assertNear(slow[ack]?.offset, offset, 1e-9);
      assert.equal(slow[ack]?.snaps, snaps);
    }
  }
});

test("an ack replays the later inputs, and the drawn pose does not jump", () => {
  const predictor = predictWalker(30);
  for (const sequence of [1, 2, 3]) predictor.predict(sequence, FORWARD);
  assert.equal(predictor.reconcile(1, at(1)), "nothing");
  assert.equal(predictor.reconcile(2, at(2.5)), "replaced");
  assert.deepEqual(
    [predictor.state.z, predictor.pose().position[2], predictor.pose(0.5).position[2]],
    [3.5, 3, 2.5],
  );
  assert.equal(predictor.reconcile(1, at(99)), "nothing");
  predictor.advance(0.15);
  assertNear(predictor.pose().position[2], 3.5, 1e-9);
});

test("inputs that are never acknowledged take bounded memory", () => {
  const predictor = predictWalker(30);
  for (let sequence = 1; sequence <= 5000; sequence++) predictor.predict(sequence, FORWARD);
  assert.equal(predictor.unacknowledged, 1024);
  predictor.reconcile(10, at(10));
  assert.equal(predictor.state.z, 5000, "an ack from before the kept inputs cannot be replayed");
});

test("a state that is not a number does not outlast the next ack", () => {
  const predictor = predictWalker(30);
  for (const sequence of [1, 2]) predictor.predict(sequence, FORWARD);
  predictor.reconcile(1, at(NaN));
  predictor.reconcile(2, at(2));
  assert.deepEqual(predictor.pose(0.5).position, [0, 0, 2]);
});
