// The map's colours, with how many entities have each. A click hides one.

import { create, part, setText } from "../dom.js";
import { count } from "../format.js";
import type { Tone } from "../map/picture.js";
import type { Treatment, View, World } from "../types.js";

const NAMES: [Treatment | "out_of_range", string][] = [
  ["full_rate", "Full rate"],
  ["rate_limited", "Rate limited"],
  ["pinned", "Pinned"],
  ["over_budget", "Over budget"],
  ["hidden", "Hidden"],
  ["out_of_range", "Out of range"],
];

export function legend(muted: Set<Tone>): (world: World, view: View | undefined) => void {
  const rows = NAMES.map(([tone, name]) => {
    const total = create("b");
    const button = create("button", tone, create("i", "swatch"), name, " ", total);
    button.ariaPressed = "true";
    button.title = "Show or hide these";
    button.onclick = () => {
      if (!muted.delete(tone)) muted.add(tone);
      button.ariaPressed = String(!muted.has(tone));
    };
    part("legend").append(button);
    return { tone, total };
  });
  return (world, view) => {
    part("legend").hidden = !view;
    if (!view) return;
    const inReach = Object.values(view.counts).reduce((sum, each) => sum + each);
    const counts = { ...view.counts, out_of_range: Math.max(world.entities - inReach, 0) };
    const unknown = view.partial ? ["over_budget", "hidden", "out_of_range"] : [];
    for (const { tone, total } of rows)
      setText(total, unknown.includes(tone) ? "?" : count(counts[tone]));
  };
}
