import { Key } from "../shared/movement.js";

const BINDINGS: Record<string, number> = {
  KeyW: Key.Up,
  KeyA: Key.Left,
  KeyS: Key.Down,
  KeyD: Key.Right,
  ArrowUp: Key.Up,
  ArrowLeft: Key.Left,
  ArrowDown: Key.Down,
  ArrowRight: Key.Right,
  Space: Key.Dash,
};

const held = new Set<string>();

addEventListener("keydown", (event) => {
  if (!(event.code in BINDINGS) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  held.add(event.code);
});
addEventListener("keyup", (event) => held.delete(event.code));
addEventListener("blur", () => held.clear());

export function heldKeys(): number {
  return [...held].reduce((keys, code) => keys | (BINDINGS[code] ?? 0), 0);
}
