import { Pose, Predictor } from "viewcast-client";

export interface Walker {
  x: number;
  z: number;
  yaw: number;
}

export interface WalkerInput {
  turn: number;
  distance: number;
}

/** A game whose avatar turns, then walks forwards. */
export function predictWalker(tickRate: number): Predictor<Walker, WalkerInput> {
  return new Predictor({
    tickRate,
    state: { x: 0, z: 0, yaw: 0 },
    step: ({ x, z, yaw }, { turn, distance }) => ({
      x: x + distance * Math.sin(yaw + turn),
      z: z + distance * Math.cos(yaw + turn),
      yaw: yaw + turn,
    }),
    pose: ({ x, z, yaw }) => Pose.withYaw([x, 0, z], yaw, "y"),
  });
}
