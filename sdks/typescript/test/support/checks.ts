import assert from "node:assert/strict";

/** Each item with the one after it. */
export function pairs<T>(items: T[]): [T, T][] {
  return items.slice(1).map((item, index) => [items[index] as T, item]);
}

export function assertNear(got: number | undefined, want: number, tolerance = 1e-3): void {
  assert.ok(
    Math.abs((got ?? NaN) - want) <= tolerance,
    `${got ?? NaN} is not within ${tolerance} of ${want}`,
  );
}
