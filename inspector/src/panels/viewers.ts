// The list of viewers to pick from: one page, of an order that the relay makes over all of them.

import { byId, create, part, type Row, Rows, say, setText } from "../dom.js";
import { count, perSecond } from "../format.js";
import { type Overview, VIEWERS_PER_PAGE, type ViewerPage } from "../poll.js";
import type { Id, Viewer } from "../types.js";
import { healthOf } from "./health.js";

type Item = Viewer & { order: string; isPicked: boolean; takesTab: boolean };

function condition({ declared, connection, order }: Item): [style: string, text: string] {
  if (!connection) return ["off", "not connected"];
  const { style, text } = healthOf(connection);
  const rate = order === "bandwidth" ? perSecond(connection.last_second_bytes) : undefined;
  if (style !== "good") return [style, rate ? `${text}, ${rate}` : text];
  if (!declared) return ["warn", "not declared"];
  return [style, rate ?? `sees ${count(connection.entities)}`];
}

/** Scrolls only the list. On a phone, `scrollIntoView` would also scroll the map out of sight. */
function reveal(row: HTMLElement): void {
  const list = part("viewers");
  const least = row.offsetTop + row.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, least), row.offsetTop);
}

function viewerRow(id: Id, onPick: (id: Id) => void): Row<Item> {
  const state = create("span");
  const element = create("button", "", create("i", "swatch"), create("b", "", id), " ", state);
  element.onclick = () => onPick(id);
  element.title = `Viewer ${id}`;
  let wasPicked = false;
  const update = (viewer: Item): void => {
    const [style, text] = condition(viewer);
    element.className = style;
    element.ariaPressed = String(viewer.isPicked);
    element.tabIndex = viewer.takesTab ? 0 : -1;
    setText(state, text);
    if (viewer.isPicked && !wasPicked) queueMicrotask(() => reveal(element));
    wasPicked = viewer.isPicked;
  };
  return { element, update };
}

export class ViewerList {
  readonly #order = byId("order", HTMLSelectElement);
  readonly #previous = byId("previous", HTMLButtonElement);
  readonly #next = byId("next", HTMLButtonElement);
  readonly #rows: Rows<Item>;
  page: ViewerPage = { order: this.#order.value, tokens: [] };
  #shown: ViewerPage | undefined;

  /** `onTurn` is called when `page` has changed. */
  constructor(
    onPick: (id: Id) => void,
    private readonly onTurn: () => void,
  ) {
    const list = part("viewers");
    this.#rows = new Rows<Item>(
      list,
      ({ id }) => id,
      ({ id }) => viewerRow(id, onPick),
    );
    this.#order.onchange = () => this.#turn([]);
    this.#previous.onclick = () => this.#turn(this.page.tokens.slice(0, -1));

    // One stop for the tab key, and arrows within it.
    list.onkeydown = (event) => {
      if (!(event.target instanceof Element) || !/^Arrow(Up|Down)$/.test(event.key)) return;
      event.preventDefault();
      const next =
        event.target[event.key === "ArrowUp" ? "previousElementSibling" : "nextElementSibling"];
      if (next instanceof HTMLElement) next.focus();
    };
  }

  /** Forgets the world. */
  clear(): void {
    this.page = { ...this.page, tokens: [] };
    this.#rows.show([]);
  }

  /** `overview` must have been fetched for `page`. */
  show({ world, viewers, nextViewers }: Overview, picked: Id | undefined): void {
    const { order, tokens } = this.page;
    const stop = viewers.find(({ id }) => id === picked) ?? viewers[0];
    // A row loses the focus when it changes places.
    const focused = part("viewers").querySelector<HTMLElement>(":focus");
    this.#rows.show(
      viewers.map((each) => ({
        ...each,
        order,
        isPicked: each.id === picked,
        takesTab: each === stop,
      })),
    );
    focused?.focus({ preventScroll: true });
    if (this.#shown !== this.page) part("viewers").scrollTop = 0;
    this.#shown = this.page;

    setText(part("viewer-count"), `${count(world.connections)} connected`);
    const before = tokens.length * VIEWERS_PER_PAGE;
    const none = before > 0 ? "There are no more viewers." : "The game has declared no viewers.";
    say(part("viewers-note"), viewers.length > 0 ? undefined : none);
    const places = `${count(before + 1)} to ${count(before + viewers.length)}`;
    setText(part("places"), viewers.length > 0 ? places : "");
    part("pager").hidden = before === 0 && nextViewers === null;
    this.#previous.disabled = before === 0;
    this.#next.disabled = nextViewers === null;
    this.#next.onclick = () => this.#turn([...tokens, nextViewers ?? ""]);
  }

  #turn(tokens: string[]): void {
    this.page = { order: this.#order.value, tokens };
    // The token that it holds is for the page that is being left, perhaps in another order.
    this.#next.onclick = null;
    this.onTurn();
  }
}
