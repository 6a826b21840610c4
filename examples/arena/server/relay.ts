// Runs a relay beside the game, so that one command starts everything.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const ANY_PORT = "127.0.0.1:0";
const MANIFEST = fileURLToPath(new URL("../../../Cargo.toml", import.meta.url));

export interface Relay {
  readonly process: ChildProcess;
  readonly control: string;
  readonly clients: string;
}

/** Builds the relay from this checkout unless given a program. It ends when this process does. */
export async function startRelay(
  program: string | undefined,
  { control, clients } = { control: ANY_PORT, clients: ANY_PORT },
): Promise<Relay> {
  const cargoRun = program ? [] : ["run", "--release", "--manifest-path", MANIFEST, "--"];
  const serve = ["serve", "--control", control, "--clients", clients, "--admin", ANY_PORT];
  const child = spawn(program ?? "cargo", [...cargoRun, ...serve], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  process.on("exit", () => child.kill());
  await once(child, "spawn");
  for await (const line of createInterface(child.stdout)) {
    const [, control, clients] = /^listening control=(\S+) clients=(\S+)/.exec(line) ?? [];
    if (control && clients) return { process: child, control, clients };
  }
  throw new Error("the relay ended before it was listening");
}
