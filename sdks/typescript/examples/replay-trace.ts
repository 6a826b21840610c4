// Plays a recorded trace of inserts and steps through a timeline, and prints a line for each step.
//
//     node --import tsx examples/replay-trace.ts [--classic] FILE

import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { Timeline } from "../src/index.js";

interface Trace {
  settings: {
    send_interval: number;
    dynamic_adjustment?: boolean;
    buffer_time_multiplier?: number;
    catchup_speed?: number;
    slowdown_speed?: number;
  };
  ops: (
    | { op: "insert"; remote_time: number; local_time: number; value: number }
    | { op: "step"; dt: number }
  )[];
}

const { values, positionals } = parseArgs({
  options: { classic: { type: "boolean" } },
  allowPositionals: true,
});
const [path] = positionals;
if (path === undefined) {
  console.error("usage: replay-trace [--classic] FILE");
  process.exit(1);
}

const { settings, ops } = JSON.parse(readFileSync(path, "utf8")) as Trace;
const timeline = values.classic
  ? Timeline.classic<number>({
      sendInterval: settings.send_interval,
      dynamic: settings.dynamic_adjustment,
      bufferMultiplier: settings.buffer_time_multiplier,
      catchupSpeed: settings.catchup_speed,
      slowdownSpeed: settings.slowdown_speed,
    })
  : new Timeline<number>(settings.send_interval);

for (const op of ops) {
  if (op.op === "insert") {
    timeline.insert(op.remote_time, op.local_time, op.value);
  } else {
    timeline.advance(op.dt);
    const sample = timeline.sample();
    const value = sample ? sample.from + (sample.to - sample.from) * sample.t : null;
    console.log(JSON.stringify({ timeline: timeline.time ?? 0, value }));
  }
}
