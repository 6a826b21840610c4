// A scene on a fake connection: 20 ticks and 60 rendered frames a second.

import { type Pose, Scene } from "viewcast-client";
import { Flag, frame, type FrameRecord, WELCOME } from "./frames.js";

export const TICK = 0.05;
export const FRAME = TICK / 3;

/** What one rendered frame showed of entity 1. */
export interface Drawn {
  now: number;
  time: number;
  pose: Pose | undefined;
  x: number;
  notices: string[];
}

export class SceneFixture {
  readonly scene = new Scene(WELCOME);
  tick = 0;
  epochMicros = 0;
  draws = true;
  flags: number = Flag.Synced;
  #sequence = 0;
  #drawnAt = 0;
  readonly #notices: string[] = [];

  constructor() {
    for (const name of ["enter", "traits", "event", "leave"] as const) {
      this.scene.on(name, (...[entity]) => this.#notices.push(`${name} ${entity.id}`));
    }
    this.scene.on("block", ({ id }, block, data) => {
      this.#notices.push(
        `block ${id} ${block} ${data ? new TextDecoder().decode(data) : "cleared"}`,
      );
    });
    for (const name of ["message", "missed"] as const)
      this.scene.on(name, () => this.#notices.push(name));
  }

  /** `recordsOf` gives a tick's records, or null if the relay skips this viewer. */
  run(ticks: number, recordsOf: (tick: number) => FrameRecord[] | null = () => []): Drawn[] {
    const { flags } = this;
    const drawn: Drawn[] = [];
    for (let count = 0; count < ticks; count++) {
      this.tick++;
      const records = recordsOf(this.tick);
      const micros = this.epochMicros + this.tick * 50_000;
      const now = this.tick * TICK;
      if (records) {
        this.#sequence++;
        this.scene.receive(frame(this.#sequence, this.tick, records, { micros, flags }), now);
      }
      if (this.draws) drawn.push(...[0, 1, 2].map((index) => this.#draw(now + index * FRAME)));
    }
    return drawn;
  }

  #draw(now: number): Drawn {
    this.scene.advance(now - this.#drawnAt);
    this.#drawnAt = now;
    const pose = this.scene.entities.get(1n)?.pose;
    const time = (this.scene.renderTime ?? NaN) - this.epochMicros / 1e6;
    return { now, time, pose, x: pose?.position[0] ?? NaN, notices: this.#notices.splice(0) };
  }
}
