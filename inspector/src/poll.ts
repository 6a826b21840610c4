// Asks the relay for what the page shows, and keeps asking.

import { find, get, worldPath } from "./api.js";
import type { Selection } from "./selection.js";
import type * as api from "./types.js";

export const POLL_SECONDS = 0.25;
const MOST_ENTITIES = 5000;
const MOST_WORLDS = 5000;
export const VIEWERS_PER_PAGE = 250;

/** What changes slowly. */
export interface Overview {
  world: api.World;
  /** One page of the list. */
  viewers: api.Viewer[];
  nextViewers: string | null;
}

/** Which page of the list of viewers is wanted. */
export interface ViewerPage {
  readonly order: string;
  /** The token of each page after the first, up to this one. */
  readonly tokens: readonly string[];
}

/** What moves. A part is missing if it was not selected, or is not in the world. */
export interface Moment {
  list: api.EntityList;
  viewer?: api.Viewer;
  view?: api.View;
  entity?: api.Entity;
  nearest?: api.Nearest;
  explanation?: api.Explanation;
}

export async function fetchWorlds(): Promise<api.WorldSummary[]> {
  const list = await get<{ worlds: api.WorldSummary[] }>("v1/worlds", { page_size: MOST_WORLDS });
  return list.worlds;
}

export async function fetchOverview(name: string, page: ViewerPage): Promise<Overview> {
  const path = worldPath(name);
  const world = await get<api.World>(path);
  const list = await get<api.ViewerList>(`${path}/viewers`, {
    order: page.order,
    page_size: VIEWERS_PER_PAGE,
    page_token: page.tokens.at(-1) ?? "",
  });
  return { world, viewers: list.viewers, nextViewers: list.next_page_token };
}

/** The spaces of the first entities. Others are reached through a viewer, or by search. */
export async function fetchSpaces(name: string): Promise<api.Id[]> {
  const list = await get<api.EntityList>(`${worldPath(name)}/entities`, {
    page_size: MOST_ENTITIES,
  });
  return [...new Set(list.entities.filter((each) => each.position).map((each) => each.space))];
}

/** `area` holds the entity list's filters. */
export async function fetchMoment(
  name: string,
  selection: Selection,
  area: Record<string, string | number>,
): Promise<Moment> {
  const path = worldPath(name);
  const viewerPath = selection.viewer && `${path}/viewers/${selection.viewer}`;
  const entityPath = selection.entity && `${path}/entities/${selection.entity}`;
  const page = { page_size: MOST_ENTITIES };
  const [list, viewer, view, entity, nearest, explanation] = await Promise.all([
    get<api.EntityList>(`${path}/entities`, { ...area, ...page }),
    viewerPath ? find<api.Viewer>(viewerPath) : undefined,
    viewerPath ? find<api.View>(`${viewerPath}/view`, page) : undefined,
    entityPath ? find<api.Entity>(entityPath) : undefined,
    entityPath ? find<api.Nearest>(`${entityPath}/nearest-viewer`) : undefined,
    viewerPath && selection.entity
      ? find<api.Explanation>(`${viewerPath}/explain/${selection.entity}`)
      : undefined,
  ]);
  return { list, viewer, view, entity, nearest, explanation };
}

/** Runs one round at a time, and none while the tab is hidden. */
export class Poller {
  #wake: (() => void) | undefined;
  #hurried = false;

  /** `round` returns the seconds from its start to the next one's. */
  async run(round: () => Promise<number>): Promise<never> {
    for (;;) {
      const started = performance.now();
      this.#hurried = false;
      const period = 1000 * (document.hidden ? POLL_SECONDS : await round());
      const took = performance.now() - started;
      // However slow a large world is to search, the relay is left alone for half the time.
      await this.#rest(Math.max(period - took, took));
    }
  }

  /** Starts the next round as soon as it can. */
  hurry(): void {
    this.#hurried = true;
    this.#wake?.();
  }

  #rest(milliseconds: number): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
      setTimeout(resolve, this.#hurried ? 0 : milliseconds);
    });
  }
}
