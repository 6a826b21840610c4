// Finds a viewer, an entity or a space by id, however large the world.

import { find, worldPath } from "../api.js";
import { byId, create, part } from "../dom.js";
import { asId } from "../selection.js";
import type { EntityList, Id } from "../types.js";

export type Kind = "Viewer" | "Entity" | "Space";

const TYPING_PAUSE_MS = 150;

async function kindsWithId(world: string, id: Id): Promise<Kind[]> {
  const path = worldPath(world);
  const [entity, viewer, space] = await Promise.all([
    find(`${path}/entities/${id}`),
    find(`${path}/viewers/${id}`),
    find<EntityList>(`${path}/entities`, { space: id, page_size: 1 }),
  ]);
  const found = { Entity: entity, Viewer: viewer, Space: space?.entities[0] };
  return (["Entity", "Viewer", "Space"] as const).filter((kind) => found[kind] !== undefined);
}

export function search(
  world: () => string | undefined,
  onPick: (kind: Kind, id: Id) => void,
): void {
  const [form, input, results] = [part("search"), byId("query", HTMLInputElement), part("results")];
  const close = (): void => {
    [input.value, results.hidden] = ["", true];
    part("map").focus();
  };
  const choice = (kind: Kind, id: Id): HTMLElement => {
    const button = Object.assign(create("button", "", `${kind} ${id}`), { type: "button" });
    button.onclick = () => {
      close();
      onPick(kind, id);
    };
    // Safari does not focus buttons, and the results would close before the click.
    button.onmousedown = (event) => event.preventDefault();
    return button;
  };
  const answer = async (text: string): Promise<HTMLElement[]> => {
    const [name, id] = [world(), asId(text.trim())];
    const hint = (text: string) => [create("p", "hint", text)];
    if (id === undefined) return hint("An id is a whole number.");
    const kinds = name === undefined ? [] : await kindsWithId(name, id).catch(() => undefined);
    if (!kinds) return hint("The relay did not answer.");
    return kinds.length > 0
      ? kinds.map((kind) => choice(kind, id))
      : hint(`Nothing has the id ${id}.`);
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
