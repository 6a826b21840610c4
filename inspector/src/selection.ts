// What is being looked at. It lives in the address, so that it can be passed on.

import type { Id } from "./types.js";

export interface Selection {
  readonly world?: string;
  readonly viewer?: Id;
  readonly entity?: Id;
}

export function asId(text: string | null): Id | undefined {
  if (text === null || !/^\d{1,20}$/.test(text)) return undefined;
  return BigInt(text) < 2n ** 64n ? BigInt(text).toString() : undefined;
}

/** Whatever is not a name or an id is dropped, so these are safe in a path. */
export function readSelection(): Selection {
  const fields = new URLSearchParams(location.hash.slice(1));
  const world = /^[\w-]{1,64}$/.exec(fields.get("world") ?? "")?.[0];
  return { world, viewer: asId(fields.get("viewer")), entity: asId(fields.get("entity")) };
}

/** A pick is a step that the browser's Back undoes. Anything else corrects the address in place. */
export function writeSelection(selection: Selection, isPick: boolean): void {
  const fields = new URLSearchParams();
  for (const key of ["world", "viewer", "entity"] as const) {
    if (selection[key] !== undefined) fields.set(key, selection[key]);
  }
  const address = `#${fields.toString()}`;
  if (address === location.hash) return;
  if (isPick) history.pushState(null, "", address);
  else history.replaceState(null, "", address);
}
