// Reads what is typed into the search: an id, with or without a word for what has it.

import { asId } from "./selection.js";
import type { Id } from "./types.js";

export type Kind = "Entity" | "Viewer" | "Space";

const KINDS: readonly Kind[] = ["Entity", "Viewer", "Space"];
/** The first letters of a word are enough. */
const WORDS: Record<Kind, string[]> = {
  Entity: ["entity", "entities"],
  Viewer: ["viewers", "players", "clients"],
  Space: ["spaces"],
};

/** The map labels an entity with its class's name and its id, so such a name means an entity. */
export function readQuery(
  text: string,
  classNames: string[],
): { id: Id; kinds: Kind[] } | undefined {
  const plain = (text: string) => text.normalize("NFKC").trim().toLowerCase();
  const [, label = "", digits = null] = /^(.*?)[\s#:=/]*(\d+)$/.exec(plain(text)) ?? [];
  const word = label.replace(/[\s_]*id$/, "");
  const isMeant = (kind: Kind) =>
    WORDS[kind].some((each) => each.startsWith(word)) ||
    (kind === "Entity" && classNames.some((name) => plain(name) === label));
  const [id, kinds] = [asId(digits), KINDS.filter(isMeant)];
  return id === undefined || kinds.length === 0 ? undefined : { id, kinds };
}
