// The player's own avatar. It moves on the key press, and is put right when the server has judged it.

import { type Client, type Entity, Pose, Predictor } from "viewcast-client";
import { type Body, standingAt, step, STEP_SECONDS, TICK_RATE } from "../shared/movement.js";
import { decode } from "../shared/schema.js";

/** A tab that was hidden does not make up for all of that time. */
const MAX_CATCH_UP_SECONDS = 0.25;

export interface Input {
  keys: number;
  /** From the misprediction slider: the share by which this client runs too fast. */
  error: number;
}

export class Avatar {
  readonly #client: Client;
  #predictor: Predictor<Body, Input> | undefined;
  /** Time that has passed and has not been sent as a step. */
  #seconds = 0;

  constructor(client: Client) {
    this.#client = client;
    client.on("connected", () => this.#predictor?.restart());
    client.on("inputAck", ({ sequence, state }) => {
      this.#predictor?.reconcile(sequence, decode(state) as Body);
    });
  }

  /** Sends and predicts the inputs that are due. Returns where to draw, once there is an avatar. */
  update(dt: number, input: Input): { pose: Pose; body: Body } | undefined {
    const { avatar } = this.#client.scene.replica;
    const predictor = (this.#predictor ??= avatar && startPredicting(avatar));
    if (!predictor) return undefined;
    this.#seconds = Math.min(this.#seconds + dt, MAX_CATCH_UP_SECONDS);
    for (; this.#seconds >= STEP_SECONDS; this.#seconds -= STEP_SECONDS) {
      const sequence = this.#client.sendInput(Uint8Array.of(input.keys));
      // A refused input's time stays owed, so the avatar stands still.
      if (sequence === undefined) break;
      predictor.predict(sequence, input);
    }
    predictor.advance(dt);
    return { pose: predictor.pose(this.#seconds / STEP_SECONDS), body: predictor.state };
  }

  get snaps(): number {
    return this.#predictor?.snaps ?? 0;
  }

  get unacknowledged(): number {
    return this.#predictor?.unacknowledged ?? 0;
  }
}

function startPredicting({ position, rotation }: Entity): Predictor<Body, Input> {
  const [x, y] = position ?? [0, 0];
  return new Predictor({
    state: standingAt({ x, y }, typeof rotation === "number" ? rotation : 0),
    step: (body, { keys, error }) => step(body, keys, STEP_SECONDS * (1 + error)),
    pose: ({ x, y, yaw }) => Pose.withYaw([x, y, 0], yaw, "z"),
    tickRate: TICK_RATE,
    // The defaults suit a walker. Our players dash, are knocked flying, and turn on the spot.
    maxSpeed: 18,
    snapDistance: 6,
    maxTurnSpeed: 30,
    snapAngle: Infinity,
  });
}
