// The selected entity's blocks, which open to show their bytes as text and in hex.

import { create, part, type Row, Rows, say, setText } from "../dom.js";
import { bytes } from "../format.js";
import type { Block, Entity, World } from "../types.js";

type Item = Block & { base64: string };

/** More than this would take the page too long to lay out after each poll. */
const MOST_BYTES = 64 * 1024;
const BYTES_PER_LINE = 8;

const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

/** Characters that are invisible, or that reorder their neighbours, show as dots. */
function asText(data: Uint8Array): string {
  return utf8.decode(data).replace(/[^\P{C}\n\t]/gu, "·");
}

function asHex(data: Uint8Array): string {
  const hex = (value: number, digits: number) => value.toString(16).padStart(digits, "0");
  const lines = [];
  for (let at = 0; at < data.length; at += BYTES_PER_LINE) {
    const line = Array.from(data.subarray(at, at + BYTES_PER_LINE), (byte) => hex(byte, 2));
    lines.push(`${hex(at, 4)}  ${line.join(" ")}`);
  }
  return lines.join("\n");
}

function blockRow(): Row<Item> {
  const [name, about, cut] = [create("bdi"), create("span", "hint"), create("p", "hint")];
  const [text, hex] = [create("pre", "text"), create("pre", "hex")];
  const element = create("details", "", create("summary", "", name, " ", about));
  element.append(create("h3", "hint", "As UTF-8"), text, create("h3", "hint", "In hex"), hex, cut);
  let content = "";
  const fill = (): void => {
    if (!element.open) return;
    const data = Uint8Array.from(content.slice(0, MOST_BYTES), (byte) => byte.charCodeAt(0));
    setText(text, asText(data));
    setText(hex, asHex(data));
    say(
      cut,
      content.length > MOST_BYTES ? `Only the first ${bytes(MOST_BYTES)} are shown.` : undefined,
    );
  };
  element.ontoggle = fill;
  const update = (block: Item): void => {
    const before = content;
    content = atob(block.base64);
    setText(name, block.name || `block ${block.id}`);
    setText(about, `(${bytes(content.length)}) for ${block.audience}`);
    if (content !== before) fill();
  };
  return { element, update };
}

export function blockList(): (world: World, entity: Entity | undefined) => void {
  const rows = new Rows(part("blocks"), ({ id }: Item) => String(id), blockRow);
  return (world, entity) =>
    rows.show(
      world.blocks.flatMap((block) => {
        const base64 = entity?.blocks[block.id];
        return base64 === undefined ? [] : [{ ...block, base64 }];
      }),
    );
}
