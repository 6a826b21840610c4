// The package as a user gets it: packed, and installed in an empty project.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { AVATAR, GameServer, Relay, temporaryFolder, until } from "./support/relay.js";

const SDK = fileURLToPath(new URL("..", import.meta.url));

function run(cwd: string, program: string, ...words: string[]): void {
  // Otherwise the npm that runs these tests would pass its own folder on.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_config_.*prefix$/i.test(name)),
  );
  const { status, stdout, stderr } = spawnSync(program, words, { cwd, env, encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
}

test("the packed package installs, and the guide's samples compile and run on it", async (t) => {
  const project = temporaryFolder(t);
  run(project, "npm", "pack", SDK);
  const [archive = ""] = readdirSync(project);
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  run(project, "npm", "install", "--offline", "--no-audit", `./${archive}`);
  const modules = join(project, "node_modules");
  assert.deepEqual(
    readdirSync(modules).filter((name) => name[0] !== "."),
    ["viewcast-client"],
  );
  assert.deepEqual(readdirSync(join(modules, "viewcast-client")).sort(), [
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "README.md",
    "dist",
    "package.json",
  ]);

  const guide = readFileSync(join(SDK, "../../docs/typescript.md"), "utf8");
  const samples = [...guide.matchAll(/```ts\n(.*?)```/gs)].map(([, code = ""], index) => {
    writeFileSync(join(project, `sample${index}.ts`), code);
    return { name: `sample${index}`, forNode: code.includes('from "ws"') };
  });
  const compile = (forNode: boolean, ...options: string[]) => {
    const files = samples
      .filter((sample) => sample.forNode === forNode)
      .map(({ name }) => `${name}.ts`);
    run(
      project,
      join(SDK, "node_modules/.bin/tsc"),
      "--strict",
      "--module",
      "nodenext",
      ...options,
      ...files,
    );
  };
  // A browser's project has no types of Node, and the other way round.
  compile(false, "--lib", "es2022,dom");
  mkdirSync(join(modules, "@types"));
  for (const name of ["ws", "@types/ws", "@types/node"]) {
    symlinkSync(join(SDK, "node_modules", name), join(modules, name));
  }
  compile(true, "--lib", "es2022", "--types", "node");

  const relay = await Relay.start(t);
  const token = await new GameServer(t, relay).issueToken();
  const script = `${samples.find(({ forNode }) => forNode)?.name ?? assert.fail()}.js`;
  const sample = spawn(process.execPath, [script, `ws://${relay.clients}`, token], {
    cwd: project,
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => sample.kill());
  let output = "";
  sample.stdout.on("data", (data: Buffer) => (output += data.toString()));
  await until("the sample to see the avatar", () => output.includes(`${AVATAR} is at `));
});
