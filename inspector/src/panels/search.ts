// Finds a viewer, an entity or a space by id, however large the world.

import { find, worldPath } from "../api.js";
import { button, byId, create, part } from "../dom.js";
import { className } from "../format.js";
import { type Kind, readQuery } from "../query.js";
import type { EntityList, Id, World } from "../types.js";

const TYPING_PAUSE_MS = 150;

async function exists(world: string, kind: Kind, id: Id): Promise<boolean> {
  const path = worldPath(world);
  if (kind !== "Space")
    return (
      (await find(`${path}/${kind === "Entity" ? "entities" : "viewers"}/${id}`)) !== undefined
    );
  const list = await find<EntityList>(`${path}/entities`, { space: id, page_size: 1 });
  return list?.entities[0] !== undefined;
}

export function search(
  shownWorld: () => World | undefined,
  onPick: (kind: Kind, id: Id) => void,
): void {
  const [form, input, results] = [part("search"), byId("query", HTMLInputElement), part("results")];
  const close = (): void => {
    [input.value, results.hidden] = ["", true];
    part("map").focus();
  };
  const choice = (kind: Kind, id: Id): HTMLElement => {
    const element = button(`${kind} ${id}`, () => {
      close();
      onPick(kind, id);
    });
    // Safari does not focus buttons, and the results would close before the click.
    element.onmousedown = (event) => event.preventDefault();
    return element;
  };
  const answer = async (text: string): Promise<HTMLElement[]> => {
    const world = shownWorld();
    const hint = (text: string) => [create("p", "hint", text)];
    if (!world) return hint("No world is shown.");
    const query = readQuery(text, world.classes.map(className));
    if (!query) return hint("Type an id, such as 42, “viewer 3” or “space 1”.");
    const { id, kinds } = query;
    const found = await Promise.all(kinds.map((kind) => exists(world.name, kind, id))).catch(
      () => undefined,
    );
    if (!found) return hint("The relay did not answer.");
    const choices = kinds.filter((_, index) => found[index]).map((kind) => choice(kind, id));
    const none = kinds.length === 1 ? `No ${kinds.join().toLowerCase()}` : "Nothing";
    return choices.length > 0 ? choices : hint(`${none} has the id ${id}.`);
  };
  /** False if the text has changed meanwhile. */
  const lookUp = async (): Promise<boolean> => {
    const text = input.value;
    const rows = await answer(text);
    if (input.value !== text) return false;
    results.replaceChildren(...rows);
    results.hidden = text === "";
    return true;
  };

  let timer: number | undefined;
  input.oninput = () => {
    clearTimeout(timer);
    timer = window.setTimeout(() => void lookUp(), TYPING_PAUSE_MS);
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    clearTimeout(timer);
    if (await lookUp()) results.querySelector("button")?.click();
  };
  form.onkeydown = (event) => {
    const stops = [input, ...results.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") close();
    else if (step) stops[stops.findIndex((stop) => stop === event.target) + step]?.focus();
    else return;
    event.preventDefault();
  };
}
