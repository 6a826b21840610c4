// Tick time, bandwidth and passes, each with its last minute.

import { create, part, setText } from "../dom.js";
import { count, figure, milliseconds, perSecond } from "../format.js";
import type { Viewer, World } from "../types.js";

const SAMPLES = 60;
/** A young line is stretched, but no further than this. */
const FEWEST_STEPS = 10;
const SVG = "http://www.w3.org/2000/svg";

/** One figure, with a line of detail and a sparkline from zero. */
class Gauge {
  readonly #title = create("h2");
  readonly #value = create("b");
  readonly #detail = create("p", "hint");
  readonly #line = document.createElementNS(SVG, "polyline");
  readonly #area = document.createElementNS(SVG, "polygon");
  #samples: number[] = [];

  constructor() {
    const chart = document.createElementNS(SVG, "svg");
    chart.setAttribute("viewBox", "0 0 100 100");
    chart.setAttribute("preserveAspectRatio", "none");
    chart.ariaHidden = "true";
    chart.append(this.#area, this.#line);
    part("figures").append(create("section", "", this.#title, this.#value, chart, this.#detail));
  }

  /** A new title starts a new line. */
  show(
    title: string,
    sample: number | undefined,
    format: (value: number) => string,
    detail: string,
  ): void {
    if (title !== this.#title.textContent) this.clear();
    if (sample !== undefined) this.#samples = [...this.#samples, sample].slice(-SAMPLES);
    setText(this.#title, title);
    setText(this.#value, sample === undefined ? "–" : format(sample));
    setText(this.#detail, detail);
    const top = Math.max(...this.#samples, Number.MIN_VALUE);
    const step = 100 / Math.max(this.#samples.length - 1, FEWEST_STEPS);
    const first = 100 - step * (this.#samples.length - 1);
    const points = this.#samples.map((each, n) => `${first + step * n},${98 - 90 * (each / top)}`);
    this.#line.setAttribute("points", points.join(" "));
    this.#area.setAttribute("points", [`${first},100`, ...points, "100,100"].join(" "));
  }

  clear(): void {
    this.#samples = [];
  }
}

export class Figures {
  readonly #ticks = new Gauge();
  readonly #pass = new Gauge();
  readonly #bandwidth = new Gauge();
  readonly #viewer = new Gauge();
  #world: string | undefined;
  #sampledAt = -Infinity;

  /** Takes a sample if a second has gone by. */
  show(world: World, viewer: Viewer | undefined): void {
    const seconds = (performance.now() - this.#sampledAt) / 1000;
    if (world.name !== this.#world) {
      for (const gauge of [this.#ticks, this.#pass, this.#bandwidth]) gauge.clear();
    } else if (seconds < 0.95) return;
    [this.#world, this.#sampledAt] = [world.name, performance.now()];

    const { last_second: second, last_pass: pass } = world;
    const longest = `${second.ticks} ticks/s, longest ${milliseconds(second.longest_tick_seconds)}`;
    const mean = second.ticks > 0 ? second.tick_seconds / second.ticks : undefined;
    const idle = `no tick in the last second, of ${figure(world.tick_rate)} Hz`;
    this.#ticks.show("Tick time", mean, milliseconds, mean === undefined ? idle : longest);
    const pairs =
      pass && `${count(pass.pairs_scored)} pairs, ${count(pass.pairs_over_budget)} over budget`;
    this.#pass.show("Last pass", pass?.duration_seconds, milliseconds, pairs ?? "none yet");
    const frames = `${count(second.frames)} frames/s to ${count(world.connections)} connected`;
    this.#bandwidth.show("Bandwidth", second.frame_bytes, perSecond, frames);
    this.#showViewer(viewer);
  }

  #showViewer(viewer: Viewer | undefined): void {
    if (!viewer) {
      this.#viewer.show("To one viewer", undefined, perSecond, "pick one");
      return;
    }
    const link = viewer.connection;
    const rate = link?.last_second_bytes;
    const budget =
      viewer.bytes_per_second > 0 ? `of ${perSecond(viewer.bytes_per_second)}` : "no byte budget";
    this.#viewer.show(`To viewer ${viewer.id}`, rate, perSecond, link ? budget : "not connected");
  }
}
