// Estimates the share of datagrams that are lost, and the delay that hides the loss.
//
// The timeline cannot measure this. A tick has many datagrams and any one of them feeds the
// timeline, whereas each entity depends on one in particular.

/** The weight of each datagram in the average. */
const GAIN = 1 / 128;
/** The share of an entity's motions that may come too late. */
const TOLERATED = 0.01;
const MAX_SPARE_TICKS = 3;
/** A longer run of lost datagrams is an outage, and says little about the usual loss. */
const MAX_GAP = 16;

export class Loss {
  #newest = 0;
  #share = 0;

  /** Counts an arrival. A datagram that was overtaken counts as lost, since it needs delay too. */
  count(number: number): void {
    if (number <= this.#newest) return;
    for (let gap = Math.min(number - this.#newest - 1, MAX_GAP); gap > 0; gap--) {
      this.#share += (1 - this.#share) * GAIN;
    }
    this.#share -= this.#share * GAIN;
    this.#newest = number;
  }

  /** How many losses in a row must be bridged. */
  get spareTicks(): number {
    let ticks = 0;
    for (let odds = this.#share; odds > TOLERATED && ticks < MAX_SPARE_TICKS; ticks++) {
      odds *= this.#share;
    }
    return ticks;
  }
}
