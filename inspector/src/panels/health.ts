// A link's health, as the list of viewers and the picked viewer's panel show it.

import { duration } from "../format.js";
import type { Connection } from "../types.js";

export interface Health {
  style: "good" | "warn" | "bad";
  text: string;
  /** What is wrong, if anything is. */
  detail?: string;
}

export function healthOf({ health, waiting_seconds, silent_seconds }: Connection): Health {
  switch (health) {
    case "good":
      return { style: "good", text: "keeping up" };
    case "stalled":
      return {
        style: "bad",
        text: `stalled ${duration(waiting_seconds)}`,
        detail: "Its client has stopped acknowledging frames: it is frozen, or its link is down.",
      };
    case "silent":
      return {
        style: "warn",
        text: `silent ${duration(silent_seconds)}`,
        detail: "Its client has sent no ack or ping lately, so it may be frozen.",
      };
    default:
      return {
        style: "warn",
        text: "falling behind",
        detail: "Its link is too slow for what it is sent.",
      };
  }
}
