// The pointer, keys and buttons that steer the map.

import { part } from "../dom.js";
import type { Point } from "./camera.js";
import type { LiveMap } from "./map.js";
import type { Dot } from "./picture.js";

/** A press that moves further than this, in pixels, is a drag and not a click. */
const DRAG_PIXELS = 4;
const KEY_PAN_PIXELS = 80;
const ZOOM_STEP = 1.4;

/** `onPick` gets the dot that was chosen, or nothing for a click on bare ground. */
export function steer(map: LiveMap, onPick: (dot: Dot | undefined) => void): void {
  const { canvas, camera } = map;
  const pan = (right: number, down: number): void => {
    map.aimAt(undefined);
    camera.pan(right, down);
  };

  let press: { at: Point; isDrag: boolean } | undefined;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    press = { at: [event.offsetX, event.offsetY], isDrag: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    map.pointer = [offsetX, offsetY];
    if (!press) return;
    const [right, down] = [press.at[0] - offsetX, press.at[1] - offsetY];
    if (!press.isDrag && Math.hypot(right, down) <= DRAG_PIXELS) return;
    press = { at: map.pointer, isDrag: true };
    pan(right, down);
  });
  canvas.addEventListener("pointerup", () => {
    if (press && !press.isDrag) onPick(map.dotAt(press.at));
    press = undefined;
  });
  canvas.addEventListener("pointerleave", () => (map.pointer = press = undefined));
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    camera.zoom(Math.exp(-pixels / 400), [event.offsetX, event.offsetY]);
  });

  const keys: Record<string, (() => void) | undefined> = {
    ArrowLeft: () => pan(-KEY_PAN_PIXELS, 0),
    ArrowRight: () => pan(KEY_PAN_PIXELS, 0),
    ArrowUp: () => pan(0, -KEY_PAN_PIXELS),
    ArrowDown: () => pan(0, KEY_PAN_PIXELS),
    "+": () => camera.zoom(ZOOM_STEP),
    "=": () => camera.zoom(ZOOM_STEP),
    "-": () => camera.zoom(1 / ZOOM_STEP),
    "]": () => onPick(map.neighbour(1)),
    "[": () => onPick(map.neighbour(-1)),
    f: () => map.follow(),
    "0": () => map.aimAt("everything"),
  };
  document.addEventListener("keydown", (event) => {
    const action = keys[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || !isShortcut(event)) return;
    event.preventDefault();
    action();
  });
  const buttons = { "zoom-in": "+", "zoom-out": "-", follow: "f", fit: "0" };
  for (const [id, key] of Object.entries(buttons)) part(id).onclick = () => keys[key]?.();
}

/** Whether the key is free: not typed into a field, used already, or one of the browser's own. */
export function isShortcut(event: KeyboardEvent): boolean {
  const isTyping = event.target instanceof Element && event.target.closest("input, select, dialog");
  const isModified = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  return !isTyping && !isModified && !event.defaultPrevented;
}
