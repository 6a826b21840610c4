import type { Welcome } from "../wire/messages.js";

/** A token bucket that keeps a connection's inputs within the limits of its welcome. */
export class InputAllowance {
  readonly #welcome: Welcome;
  #tokens: number;
  #countedAt: number;

  constructor(welcome: Welcome, now: number) {
    this.#welcome = welcome;
    this.#tokens = welcome.inputsAtOnce;
    this.#countedAt = now;
  }

  /** Takes a token for an input of this size, or returns false if the relay would not accept it. */
  take(bytes: number, now: number): boolean {
    const { maxInputBytes, inputsPerSecond } = this.#welcome;
    const earned = (now - this.#countedAt) * inputsPerSecond;
    this.#tokens = Math.min(this.#tokens + earned, inputsPerSecond);
    this.#countedAt = now;
    if (bytes > maxInputBytes || this.#tokens < 1) return false;
    this.#tokens--;
    return true;
  }
}
