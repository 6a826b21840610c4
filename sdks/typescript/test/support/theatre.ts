// A scene on a pretend link: 20 ticks and 60 rendered frames a second.

import assert from "node:assert/strict";
import { type Pose, Scene } from "viewcast-client";
import { Flag, frame, WELCOME } from "./frames.js";

export const TICK = 0.05;
export const FRAME = TICK / 3;

/** What one rendered frame showed of entity 1. */
export interface Drawn {
  now: number;
  time: number;
  pose: Pose | undefined;
  x: number;
  heard: string[];
}

export class Theatre {
  readonly scene = new Scene(WELCOME);
  tick = 0;
  epochMicros = 0;
  draws = true;
  flags: number = Flag.Synced;
  #sequence = 0;
  #drawnAt = 0;
  readonly #heard: string[] = [];

  constructor() {
    for (const name of ["enter", "traits", "event", "leave"] as const) {
      this.scene.on(name, (...[entity]) => this.#heard.push(`${name} ${entity.id}`));
    }
    this.scene.on("block", ({ id }, block, data) => {
      this.#heard.push(`block ${id} ${block} ${data ? new TextDecoder().decode(data) : "cleared"}`);
    });
    for (const name of ["message", "missed"] as const)
      this.scene.on(name, () => this.#heard.push(name));
  }

  /** `recordsOf` gives a tick's records, or null if the relay skips this viewer. */
  run(ticks: number, recordsOf: (tick: number) => number[][] | null = () => []): Drawn[] {
    const drawn: Drawn[] = [];
    for (let count = 0; count < ticks; count++) {
      const records = recordsOf(++this.tick);
      const micros = this.epochMicros + this.tick * 50_000;
      const now = this.tick * TICK;
      if (records)
        this.scene.receive(
          frame(++this.#sequence, this.tick, records, { micros, flags: this.flags }),
          now,
        );
      if (this.draws) drawn.push(...[0, 1, 2].map((index) => this.#draw(now + index * FRAME)));
    }
    return drawn;
  }

  #draw(now: number): Drawn {
    this.scene.advance(now - this.#drawnAt);
    this.#drawnAt = now;
    const pose = this.scene.entities.get(1n)?.pose;
    const time = (this.scene.renderTime ?? NaN) - this.epochMicros / 1e6;
    return { now, time, pose, x: pose?.position[0] ?? NaN, heard: this.#heard.splice(0) };
  }
}

export function pairs<T>(items: T[]): [T, T][] {
  return items.slice(1).map((item, index) => [items[index] as T, item]);
}

export function assertNear(got: number | undefined, want: number, tolerance = 1e-3): void {
  assert.ok(
    Math.abs((got ?? NaN) - want) <= tolerance,
    `${got ?? NaN} is not within ${tolerance} of ${want}`,
  );
}
