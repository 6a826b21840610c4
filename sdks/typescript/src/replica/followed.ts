import type { Extrapolator } from "../wire/extrapolator.js";
import type { ReplicaEntity } from "./entity.js";

/** The entities that the client follows, which are those that have an extrapolator. */
export class Followed {
  #sorted: ReplicaEntity[] = [];
  /** Those that are followed but not in the list, or the reverse. One pass then mends all. */
  readonly #misplaced = new Set<ReplicaEntity>();

  /** Follows the entity, or stops if there is no extrapolator. */
  set(entry: ReplicaEntity, extrapolator: Extrapolator | undefined): void {
    const toggles = !entry.extrapolator !== !extrapolator;
    entry.extrapolator = extrapolator;
    if (toggles && !this.#misplaced.delete(entry)) this.#misplaced.add(entry);
  }

  /** In rising order of handle. */
  inOrder(): readonly ReplicaEntity[] {
    if (this.#misplaced.size === 0) return this.#sorted;
    const added = [...this.#misplaced].filter(({ extrapolator }) => extrapolator);
    added.sort((a, b) => b.handle - a.handle);
    const merged: ReplicaEntity[] = [];
    let lowest = added.pop();
    for (const entry of this.#sorted) {
      for (; lowest && lowest.handle < entry.handle; lowest = added.pop()) merged.push(lowest);
      if (entry.extrapolator !== undefined) merged.push(entry);
    }
    for (; lowest; lowest = added.pop()) merged.push(lowest);
    this.#misplaced.clear();
    this.#sorted = merged;
    return merged;
  }
}
