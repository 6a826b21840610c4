// Which part of the ground is on the screen.

import type { UpAxis, Vec3 } from "../types.js";

/** Rightwards, then downwards: world units on the ground, and CSS pixels on the screen. */
export type Point = readonly [number, number];

const LEAST_SCALE = 1e-16;
const MOST_SCALE = 1e9;
/** Entities are fetched this far out, in half screens, so that panning shows no edge. */
const FETCH_REACH = 1.3;

/** Looking down the up axis of a right-handed world. */
export function onGround([x, y, z]: Vec3, up: UpAxis): Point {
  return up === "y" ? [x, z] : [x, -y];
}

export class Camera {
  centre: Point = [0, 0];
  /** Pixels per world unit. */
  scale = 4;
  width = 1;
  height = 1;

  toScreen([x, y]: Point): Point {
    const { centre, scale, width, height } = this;
    return [(x - centre[0]) * scale + width / 2, (y - centre[1]) * scale + height / 2];
  }

  toGround([x, y]: Point): Point {
    const { centre, scale, width, height } = this;
    return [(x - width / 2) / scale + centre[0], (y - height / 2) / scale + centre[1]];
  }

  pan(right: number, down: number): void {
    this.centre = [this.centre[0] + right / this.scale, this.centre[1] + down / this.scale];
  }

  /** The ground under `anchor`, a point of the screen, stays there. */
  zoom(factor: number, anchor: Point = [this.width / 2, this.height / 2]): void {
    const ground = this.toGround(anchor);
    this.#setScale(this.scale * factor);
    const [x, y] = this.toScreen(ground);
    this.pan(x - anchor[0], y - anchor[1]);
  }

  /** Shows at least this far from the centre, both ways. */
  reach([across, down]: Point): void {
    this.#setScale(Math.min(this.width / across, this.height / down) / 2);
  }

  fit(points: readonly Point[]): void {
    const extent = (axis: 0 | 1): Point => {
      const values = points.map((point) => point[axis]);
      const [low, high] = [Math.min(...values), Math.max(...values)];
      return [(low + high) / 2, (high - low) * 0.58];
    };
    const [[x, across], [y, down]] = [extent(0), extent(1)];
    this.centre = [x, y];
    this.reach(across + down > 0 ? [across, down] : [10, 10]);
  }

  /** The entity list's filters for what is on the screen. */
  bounds(up: UpAxis): Record<string, number> {
    const [x, y] = this.centre;
    const perPixel = FETCH_REACH / this.scale / 2;
    const [across, down] = [this.width * perPixel, this.height * perPixel];
    const other: Record<string, number> =
      up === "y" ? { min_z: y - down, max_z: y + down } : { min_y: -y - down, max_y: -y + down };
    return { min_x: x - across, max_x: x + across, ...other };
  }

  #setScale(scale: number): void {
    this.scale = scale > LEAST_SCALE ? Math.min(scale, MOST_SCALE) : LEAST_SCALE;
  }
}
