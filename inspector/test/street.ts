// The world that most tests look at.

import type { Relay } from "./relay.js";

/**
 * Viewer 1 stands at the origin. Entities 100 to 119 are ever further east of it, and the budget
 * leaves out only the last. 7 is hidden and 8 is pinned.
 */
export function street(
  relay: Relay,
  className = "walker",
  blockName = "state",
  content = "secret",
) {
  const world = {
    name: "street",
    classes: [{ name: className, range: 100, budget: 19 }],
    blocks: [{ name: blockName, audience: "AUDIENCE_EVERYONE" }],
    policy: { full_rate_cap: 5, budget_hysteresis: 1 },
  };
  const walkers = Array.from({ length: 20 }, (_, n) => ({
    id: 100 + n,
    position: { x: 10 + 4 * n },
  }));
  const entities = [
    { id: 1, position: {} },
    { id: 7, position: { z: 50 }, blocks: { 0: Buffer.from(content) } },
    { id: 8, position: { z: -110 } },
    { id: 9, position: { x: -130 } },
    ...walkers,
  ];
  const viewers = [{ id: 1, avatar: 1, hidden: { ids: [7] }, pinned: { ids: [8] } }];
  return relay.publish(world, () => ({ entities, viewers }));
}
