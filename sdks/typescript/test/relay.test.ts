// Against a real relay process, and a game server on real gRPC.

import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { Client, type Disconnection, type TokenSource } from "viewcast-client";
import { WebSocket } from "ws";
import { AVATAR, GameServer, HAT, Relay, until } from "./support/relay.js";

function play(t: TestContext, relay: Relay, token: TokenSource) {
  const client = new Client({ url: `ws://${relay.clients}`, token, WebSocket });
  const disconnections: Disconnection[] = [];
  client.on("disconnected", (disconnection) => disconnections.push(disconnection));
  let last = performance.now();
  const rendering = setInterval(
    () => client.update((-last + (last = performance.now())) / 1000),
    10,
  );
  t.after(() => {
    clearInterval(rendering);
    client.close();
  });
  return { client, disconnections };
}

test("entities are drawn, inputs carry their render time, and acks come back", async (t) => {
  const relay = await Relay.start(t);
  const game = new GameServer(t, relay);
  const { client } = play(t, relay, () => game.issueToken());
  const acks: string[] = [];
  client.on("inputAck", ({ sequence, state }) =>
    acks.push(`${sequence} ${Buffer.from(state).toString()}`),
  );

  // The game walks its avatar along x, at one unit a second.
  const x = () => client.scene.avatar?.pose.position[0] ?? NaN;
  const first = await until("the avatar", x);
  await until("the avatar to walk", () => x() > first + 0.5);
  assert.equal(client.scene.avatar?.id, AVATAR);
  const hat = client.scene.entities.get(HAT);
  assert.deepEqual(hat?.pose.position, [x(), 2, 0]);
  assert.deepEqual(hat.blocks.get(0), new TextEncoder().encode("felt"));

  const renderTime = client.scene.renderTime ?? NaN;
  assert.equal(client.sendInput(Buffer.from("jump")), 1);
  const input = await until("the input", () => game.inputs[0]);
  assert.equal(input.renderTimeMicros, String(Math.round(renderTime * 1e6)));
  await until("the ack", () => acks.length);
  assert.deepEqual(acks, ["1 after jump"]);
  await until("the figures", () => client.stats.roundTrip && client.stats.bytesPerSecond);
});

test("a second connection of the viewer replaces the first for good", async (t) => {
  const relay = await Relay.start(t);
  const token = await new GameServer(t, relay).issueToken();
  const first = play(t, relay, token);
  await until("the avatar", () => first.client.scene.avatar);
  play(t, relay, token);
  const ending = await until("the close", () =>
    first.disconnections.find(({ reason }) => reason === "replaced"),
  );
  assert.equal(ending.retryIn, undefined);
});

test("a restarted relay refuses the old token, and the client returns with a fresh one", async (t) => {
  const relay = await Relay.start(t);
  let game = new GameServer(t, relay);
  const { client, disconnections } = play(t, relay, () => game.issueToken());
  const heard: string[] = [];
  client.on("enter", ({ id }) => id === AVATAR && heard.push("enter"));
  client.on("leave", ({ id }) => id === AVATAR && heard.push("leave"));
  await until("the avatar", () => heard.length);
  client.sendInput(Buffer.from("before"));

  await relay.kill();
  game.stop();
  game = new GameServer(t, await Relay.start(t, relay.clients));
  await until("the avatar again", () => heard.length >= 3);
  assert.deepEqual(heard, ["enter", "leave", "enter"]);
  assert.ok(disconnections.some(({ reason }) => reason === "network"));
  assert.ok(disconnections.some(({ reason }) => reason === "bad_token"));
  assert.equal(client.sendInput(Buffer.from("after")), 1);
  assert.equal((await until("the input", () => game.inputs[0])).data.toString(), "after");
});
