// What the map shows, worked out once for each poll.

import { className } from "../format.js";
import type { Moment, Overview } from "../poll.js";
import type { EntitySummary, Id, Treatment, UpAxis, World } from "../types.js";
import { onGround, type Point } from "./camera.js";

/** Without a viewer every entity is plain, or an avatar. */
export type Tone = Treatment | "out_of_range" | "plain" | "avatar";

/** Classes take these in turn. `draw.ts` has their outlines. */
export const SHAPES = ["●", "■", "▲", "◆"] as const;
/** More circles than this would hide the map. */
const MOST_RANGES = 6;
/** Stands for a camera that is at no entity. */
const EYE = "eye";

export interface Dot {
  readonly id: Id;
  readonly place: Point;
  readonly tone: Tone;
  readonly hollow: boolean;
  readonly shape: number;
  readonly label: string;
  /** The viewer whose avatar it is. */
  readonly viewer: Id | undefined;
}

export interface Eye {
  readonly id: Id;
  readonly place: Point;
  /** Longest first. */
  readonly ranges: readonly { radius: number; label: string }[];
  readonly hysteresis: number;
}

export interface Picture {
  readonly up: UpAxis;
  /** Those in the viewer's reach come first, in the view's order. */
  readonly dots: readonly Dot[];
  readonly eye?: Eye;
}

export function compose({ world, viewers }: Overview, moment: Moment, space: Id): Picture {
  const { list, view, entity } = moment;
  const classes = new Map(world.classes.map((each, index) => [each.id, { ...each, index }]));
  const players = new Map(viewers.map((viewer) => [viewer.avatar, viewer]));
  const treated = new Map(view?.entities.map((entry) => [entry.id, entry]));
  // Later ones give the position, and the list's are the ones that the timeline has a time for.
  const all: EntitySummary[] = [...treated.values(), ...(entity ? [entity] : []), ...list.entities];

  const dots = new Map<Id, Dot>();
  for (const { id, position, class: classId, space: own } of all) {
    if (position === null || own !== space) continue;
    const [entry, player, kind] = [treated.get(id), players.get(id), classes.get(classId)];
    const untreated = player?.connection ? "avatar" : "plain";
    dots.set(id, {
      id,
      place: onGround(position, world.up_axis),
      tone: view ? (entry?.treatment ?? "out_of_range") : untreated,
      hollow: entry?.visible === false,
      shape: (kind?.index ?? 0) % SHAPES.length,
      label: `${className(kind ?? { id: classId, name: "" })} ${id}`,
      viewer: player?.id,
    });
  }
  return { up: world.up_axis, dots: [...dots.values()], eye: eyeOf(world, moment, space, dots) };
}

function eyeOf(
  world: World,
  { viewer, view }: Moment,
  space: Id,
  dots: Map<Id, Dot>,
): Eye | undefined {
  if (!viewer?.position || viewer.space !== space) return undefined;
  // Moving with the entity that it stands on keeps the two together.
  const anchor = view?.entities.find((entry) => entry.id === (viewer.follow ?? viewer.avatar));
  const dot = anchor?.distance === 0 ? dots.get(anchor.id) : undefined;

  const names = new Map<number, string[]>();
  for (const each of world.classes.filter((each) => !each.everywhere)) {
    const radius = each.range * viewer.range_scale;
    names.set(radius, [...(names.get(radius) ?? []), className(each)]);
  }
  const ranges = [...names].sort(([a], [b]) => b - a).slice(0, MOST_RANGES);
  return {
    id: dot?.id ?? EYE,
    place: dot?.place ?? onGround(viewer.position, world.up_axis),
    ranges: ranges.map(([radius, all]) => ({ radius, label: all.join(", ") })),
    hysteresis: world.policy.range_hysteresis,
  };
}
