// Paints one frame of the map.

import { figure } from "../format.js";
import type { UpAxis } from "../types.js";
import type { Camera, Point } from "./camera.js";
import type { Dot, Eye } from "./picture.js";

type Brush = CanvasRenderingContext2D;

/** A dot, and where it is on the screen. */
export interface Mark {
  readonly dot: Dot;
  readonly at: Point;
}

const GRID_PIXELS = 70;
const LABEL_CHARACTERS = 40;
const FONT = "12px system-ui, sans-serif";

const colours = new Map<string, string>();

/** The style sheet has the palette, so that the legend and the map cannot differ. */
function colour(name: string): string {
  const known = colours.get(name) ?? getComputedStyle(document.body).getPropertyValue(`--${name}`);
  colours.set(name, known);
  return known;
}

/** Lines at round coordinates, each with its value. */
export function drawGrid(brush: Brush, camera: Camera, up: UpAxis): void {
  const least = GRID_PIXELS / camera.scale;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((multiple) => multiple * power >= least) ?? 10);
  const corner = camera.toGround([0, 0]);
  brush.font = "10px system-ui, sans-serif";
  brush.lineWidth = 1;
  brush.strokeStyle = colour("grid");
  brush.fillStyle = colour("faint");
  for (const axis of [0, 1] as const) {
    const length = axis === 0 ? camera.width : camera.height;
    const [name, sign] = axis === 0 ? ["x", 1] : up === "y" ? ["z", 1] : ["y", -1];
    for (let line = 0; line <= length / GRID_PIXELS; line++) {
      const value = (Math.ceil(corner[axis] / step) + line) * step;
      const at = Math.round((value - corner[axis]) * camera.scale) + 0.5;
      const label = `${name} ${Number((sign * value).toPrecision(12))}`;
      brush.beginPath();
      brush.moveTo(axis === 0 ? at : 0, axis === 0 ? 0 : at);
      brush.lineTo(axis === 0 ? at : camera.width, axis === 0 ? camera.height : at);
      brush.stroke();
      if (axis === 0) brush.fillText(label, at + 4, camera.height - 6);
      else if (at < camera.height - 20) brush.fillText(label, 6, at - 4);
    }
  }
}

export function drawRanges(brush: Brush, eye: Eye, at: Point, scale: number): void {
  // A far larger circle is off the screen, and its dashes would take seconds.
  const visible = eye.ranges.filter(({ radius }) => radius * scale * eye.hysteresis < 20_000);
  brush.lineWidth = 1;
  brush.strokeStyle = colour("range");
  brush.fillStyle = colour("range-fill");
  for (const { radius } of visible) {
    circle(brush, at, radius * scale);
    brush.fill();
    brush.stroke();
    brush.setLineDash([3, 6]);
    circle(brush, at, radius * scale * eye.hysteresis);
    brush.stroke();
    brush.setLineDash([]);
  }
}

export function drawDots(brush: Brush, marks: readonly Mark[], scale: number): void {
  const radius = Math.min(Math.max(scale * 0.85, 2.5), 6);
  brush.lineWidth = 1.5;
  // Backwards, so that what the viewer sees is on top.
  for (const { dot, at } of [...marks].reverse()) {
    const isMinor = dot.tone === "out_of_range" || dot.tone === "plain";
    outline(brush, dot.shape, at, radius * (isMinor ? 0.7 : dot.tone === "pinned" ? 1.25 : 1));
    brush.fillStyle = brush.strokeStyle = colour(dot.tone);
    if (dot.hollow) brush.stroke();
    else brush.fill();
  }
}

/** The viewer's own mark, and its ranges' labels. */
export function drawEye(brush: Brush, eye: Eye, at: Point, scale: number): void {
  brush.strokeStyle = brush.fillStyle = colour("text");
  brush.lineWidth = 2;
  circle(brush, at, 9);
  brush.stroke();
  circle(brush, at, 4);
  brush.fill();
  for (const { radius, label } of eye.ranges.filter(({ radius }) => radius * scale > 40)) {
    tag(brush, `${shorten(label)} · ${figure(radius)}`, [at[0], at[1] - radius * scale], "muted");
  }
}

/** Rings and names a dot, with a line to the viewer if there is one. */
export function drawFocus(brush: Brush, { dot, at }: Mark, eye?: Point): void {
  brush.strokeStyle = colour("text");
  brush.lineWidth = 1;
  if (eye) {
    brush.beginPath();
    brush.moveTo(...eye);
    brush.lineTo(...at);
    brush.stroke();
  }
  brush.lineWidth = 1.5;
  circle(brush, at, 10);
  brush.stroke();
  const viewer = dot.viewer === undefined ? "" : ` · viewer ${dot.viewer}`;
  tag(brush, shorten(dot.label) + viewer, [at[0], at[1] - 25], "text");
}

function shorten(text: string): string {
  const half = LABEL_CHARACTERS / 2;
  return text.length > LABEL_CHARACTERS ? `${text.slice(0, half)}…${text.slice(-half)}` : text;
}

function tag(brush: Brush, text: string, [x, y]: Point, ink: string): void {
  brush.font = FONT;
  const width = brush.measureText(text).width;
  brush.beginPath();
  brush.roundRect(x - width / 2 - 7, y - 10, width + 14, 20, 5);
  brush.fillStyle = colour("raised");
  brush.fill();
  brush.fillStyle = colour(ink);
  brush.fillText(text, x - width / 2, y + 4);
}

function circle(brush: Brush, [x, y]: Point, radius: number): void {
  brush.beginPath();
  brush.arc(x, y, radius, 0, 2 * Math.PI);
}

/** A circle, a square, a triangle or a diamond, of about the same area. */
function outline(brush: Brush, shape: number, [x, y]: Point, radius: number): void {
  if (shape === 0) {
    circle(brush, [x, y], radius);
    return;
  }
  const [corners, start] = shape === 1 ? [4, Math.PI / 4] : [shape === 2 ? 3 : 4, -Math.PI / 2];
  brush.beginPath();
  for (let corner = 0; corner < corners; corner++) {
    const angle = start + (2 * Math.PI * corner) / corners;
    brush.lineTo(x + 1.3 * radius * Math.cos(angle), y + 1.3 * radius * Math.sin(angle));
  }
  brush.closePath();
}
