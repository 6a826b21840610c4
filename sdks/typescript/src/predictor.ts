import {
  applyOffset,
  type Corrected,
  Correction,
  type CorrectionSettings,
  offsetBetween,
} from "./correction.js";
import type { Pose } from "./pose.js";

/** Two seconds of inputs at the highest rate that a relay takes by default. */
const MAX_UNACKNOWLEDGED = 1024;

export interface PredictorOptions<State, Input> extends CorrectionSettings {
  /** The state to predict from until the first ack. */
  state: State;
  /** Simulates one input, exactly as the game server does. It may change `state` and return it. */
  step: (state: State, input: Input) => State;
  /** Where a state puts the avatar. */
  pose: (state: State) => Pose;
}

/** Simulates the player's inputs at once, and replays the unacknowledged ones after each ack. */
export class Predictor<State, Input> {
  readonly #step: (state: State, input: Input) => State;
  readonly #poseOf: (state: State) => Pose;
  readonly #correction: Correction;
  #state: State;
  /** The pose before the newest input. */
  #previous: Pose;
  #unacknowledged: { sequence: number; input: Input }[] = [];
  #newestSequence = 0;
  /** An ack with a lower sequence is stale, or the inputs after it are no longer kept. */
  #oldestUsableAck = 0;

  constructor(options: PredictorOptions<State, Input>) {
    this.#step = options.step;
    this.#poseOf = options.pose;
    this.#correction = new Correction(options);
    this.#state = options.state;
    this.#previous = options.pose(options.state);
  }

  /**
   * Simulates an input that has just been sent with this sequence. A sequence that does not rise
   * is a new connection's, and implies `restart`.
   */
  predict(sequence: number, input: Input): void {
    if (sequence <= this.#newestSequence) this.restart();
    this.#newestSequence = sequence;
    this.#previous = this.#poseOf(this.#state);
    this.#state = this.#step(this.#state, input);
    this.#unacknowledged.push({ sequence, input });
    if (this.#unacknowledged.length > MAX_UNACKNOWLEDGED) {
      this.#oldestUsableAck = this.#unacknowledged.shift()?.sequence ?? 0;
    }
  }

  /**
   * Takes the game server's state after the input with this sequence, replays the later inputs,
   * and hides the difference. An ack that is older than the last one does nothing.
   */
  reconcile(sequence: number, state: State): Corrected {
    if (sequence < this.#oldestUsableAck) return "nothing";
    this.#oldestUsableAck = sequence;
    this.#unacknowledged = this.#unacknowledged.filter((sent) => sent.sequence > sequence);
    const before = this.#poseOf(this.#state);
    for (const { input } of this.#unacknowledged) state = this.#step(state, input);
    this.#state = state;
    const after = this.#poseOf(this.#state);
    const corrected = this.#correction.add(before, after);
    this.#previous =
      corrected === "snapped" ? after : applyOffset(offsetBetween(before, after), this.#previous);
    return corrected;
  }

  /**
   * Call this on each new connection, whose sequences start at 1. The old one's inputs are not
   * replayed again: those that arrived are in the next ack's state, and the rest never will be.
   */
  restart(): void {
    this.#unacknowledged = [];
    this.#newestSequence = 0;
    this.#oldestUsableAck = 0;
  }

  /** Decays the correction's offset. Call this once for each rendered frame. */
  advance(dt: number): void {
    this.#correction.advance(dt);
  }

  /**
   * The pose to draw. Where inputs are slower than frames, `alpha` is the share of an input's time
   * that has passed since the newest one.
   */
  pose(alpha = 1): Pose {
    const share = alpha < 1 ? Math.max(alpha, 0) : 1;
    return this.#correction.apply(this.#previous.interpolate(this.#poseOf(this.#state), share));
  }

  /** The true predicted state, without the correction's offset. */
  get state(): State {
    return this.#state;
  }

  /** How many inputs an ack would replay at most. */
  get unacknowledged(): number {
    return this.#unacknowledged.length;
  }

  /** How many times the drawn pose has jumped. */
  get snaps(): number {
    return this.#correction.snaps;
  }
}
