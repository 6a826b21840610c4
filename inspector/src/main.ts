// Wires the page together: a selection goes out in polls, and their answers go to the panels.

import { call, isReady, worldPath } from "./api.js";
import { byId, optionList, part, say } from "./dom.js";
import { count } from "./format.js";
import { isShortcut, steer } from "./map/controls.js";
import { type Aim, LiveMap } from "./map/map.js";
import { budgetsPanel } from "./panels/budgets.js";
import { entityPanel } from "./panels/entity.js";
import { Figures } from "./panels/figures.js";
import { legend } from "./panels/legend.js";
import { search } from "./panels/search.js";
import * as status from "./panels/status.js";
import { viewerPanel } from "./panels/viewer.js";
import { viewerList } from "./panels/viewers.js";
import * as poll from "./poll.js";
import { readSelection, type Selection, writeSelection } from "./selection.js";
import type { Id } from "./types.js";

const RETRY_SECONDS = 1;
const OVERVIEW_MS = 1000;
/** The lists of worlds and spaces are large, and seldom change. */
const LISTS_MS = 5000;

const poller = new poll.Poller();
const map = new LiveMap();
const figures = new Figures();
const [worldSelect, spaceSelect] = [
  byId("world", HTMLSelectElement),
  byId("space", HTMLSelectElement),
];
const showWorlds = optionList(worldSelect, (name) => name);
const showSpaces = optionList(spaceSelect, (id) => `Space ${id}`);
const showLegend = legend(map.muted);
const showViewers = viewerList(pickViewer);
const showViewer = viewerPanel();
const showEntity = entityPanel(pickViewer);
const showBudgets = budgetsPanel((patch) => act("PATCH", "", patch));

/** A new object whenever a round that is under way has been outdated. */
let selection: Selection = {};
let overview: { value: poll.Overview; at: number } | undefined;
let spaces: { value: Id[]; at: number } | undefined;

function select(next: Selection, aim?: Aim): void {
  if (next.world !== selection.world) {
    overview = spaces = undefined;
    map.clear();
    showViewers(undefined);
    document.body.className = "blank";
    document.title = [next.world, "Viewcast inspector"].filter(Boolean).join(" · ");
  }
  selection = { ...next };
  map.selected = next.entity;
  if (aim) map.aimAt(aim);
  else if (next.viewer === undefined) map.follow(false);
  writeSelection(next);
  poller.hurry();
}

function selectFromAddress(): void {
  const next = readSelection();
  select(next, next.viewer === undefined ? "everything" : "viewer");
}

function pickViewer(viewer: Id): void {
  select({ ...selection, viewer }, "viewer");
}

function pickSpace(space: Id): void {
  map.clear(space);
  select(selection, "everything");
}

/** Changes something in the world, and shows the outcome at once. */
async function act(method: string, path: string, body?: object): Promise<void> {
  await call(method, worldPath(selection.world ?? "") + path, body).catch(status.toast);
  overview = undefined;
  select(selection);
}

/** Returns the seconds until the next round. */
async function round(): Promise<number> {
  const asked = selection;
  try {
    return await refresh(asked);
  } catch (error) {
    if (status.wantsCredential(error)) {
      await status.askForCredential();
      return 0;
    }
    if (asked !== selection) return 0;
    overview = spaces = undefined;
    status.showFailure(error, asked.world);
    return RETRY_SECONDS;
  }
}

async function refresh(asked: Selection): Promise<number> {
  const at = performance.now();
  const listsAreFresh = spaces && at - spaces.at < LISTS_MS;
  const names = listsAreFresh ? [] : await poll.fetchWorldNames();
  if (asked !== selection) return 0;
  if (!listsAreFresh) showWorlds(names, asked.world);
  const world = asked.world;
  if (world === undefined) {
    if (names.length > 0) select({ world: names[0] }, "everything");
    else if (await isReady()) status.showNoWorlds();
    else status.showDrained();
    return RETRY_SECONDS;
  }

  const kept = overview && at - overview.at < OVERVIEW_MS ? overview : undefined;
  const newOverview = kept ?? { value: await poll.fetchOverview(world), at };
  const newSpaces = (listsAreFresh && spaces) || { value: await poll.fetchSpaces(world), at };
  if (asked !== selection) return 0;
  [overview, spaces] = [newOverview, newSpaces];
  map.space ??= spaces.value[0];
  const area = map.area();
  const moment = await poll.fetchMoment(world, asked, area);
  if (asked !== selection) return 0;

  const hasTurned = map.show(newOverview.value, moment, "min_x" in area);
  show(newOverview.value, newSpaces.value, moment);
  return hasTurned ? 0 : poll.POLL_SECONDS;
}

function show(overview: poll.Overview, spaces: Id[], moment: poll.Moment): void {
  const { world, viewers } = overview;
  status.showLive(world.has_publisher);
  const known = new Set([...spaces, ...viewers.map((viewer) => viewer.space)]);
  showSpaces(
    [...known].sort((a, b) => a.length - b.length || a.localeCompare(b)),
    map.space ?? "0",
  );
  showViewers(overview, selection.viewer);
  showViewer(selection.viewer, moment.viewer);
  showEntity(selection, world, moment);
  showLegend(world, moment.view);
  showBudgets(world);
  figures.show(world, moment.viewer);
  byId("follow", HTMLButtonElement).disabled = !moment.viewer?.position;
  say(part("map-note"), noteOn(overview, moment));
}

function noteOn({ world }: poll.Overview, { list, view }: poll.Moment): string | undefined {
  if (world.tick === null) return "The game server has not sent a tick yet.";
  if (world.entities === 0) return "The world has no entities.";
  if (view?.partial)
    return "Too many entities are near the viewer to judge them all. Only its view is coloured.";
  if (list.next_page_token !== null)
    return `Only ${count(list.entities.length)} of the entities here are drawn. Zoom in for the rest.`;
  if (view?.next_page_token)
    return `Only the first ${count(view.entities.length)} in the viewer's reach are coloured.`;
  return list.entities.length === 0 ? "Nothing is here. Fit shows the whole space." : undefined;
}

steer(map, (dot) => {
  if (dot?.viewer !== undefined && selection.viewer === undefined) pickViewer(dot.viewer);
  else select({ ...selection, entity: dot?.id });
});
search(
  () => selection.world,
  (kind, id) => {
    if (kind === "Viewer") pickViewer(id);
    else if (kind === "Space") pickSpace(id);
    // With a viewer, the map stays on it: a line leads to the entity.
    else
      select({ ...selection, entity: id }, selection.viewer === undefined ? "entity" : undefined);
  },
);
worldSelect.onchange = () => select({ world: worldSelect.value }, "everything");
spaceSelect.onchange = () => pickSpace(spaceSelect.value);
part("entity-close").onclick = () => select({ ...selection, entity: undefined });
part("viewer-close").onclick = () => select({ ...selection, viewer: undefined });
part("disconnect").onclick = async () => {
  const viewer = selection.viewer ?? "";
  const question = `Disconnect viewer ${viewer}? Its client will be told not to reconnect.`;
  if (confirm(question)) await act("DELETE", `/viewers/${viewer}/connection`);
};
document.addEventListener("keydown", (event) => {
  if (!isShortcut(event)) return;
  if (event.key === "Escape") {
    const { world, viewer, entity } = selection;
    select({ world, viewer: entity === undefined ? undefined : viewer });
  } else if (event.key === "/") {
    event.preventDefault();
    part("query").focus();
  }
});
addEventListener("hashchange", selectFromAddress);

selectFromAddress();
void poller.run(round);
