import assert from "node:assert/strict";
import { once } from "node:events";
import { after, test, type TestContext } from "node:test";
import type { Page } from "playwright-core";
import { Replica } from "viewcast-client";
import { startRelay } from "../server/relay.js";
import { Class } from "../shared/schema.js";
import {
  joinGame,
  launchChromium,
  type Player,
  RELAY_PROGRAM,
  startArena,
  until,
} from "./harness.js";

const browser = await launchChromium();
after(() => browser.close());

/** Without bots, nothing moves a player but its own keys. The first starts at x = -6, the second at 6. */
async function emptyArena(t: TestContext): Promise<() => Promise<Player>> {
  const { url } = await startArena(t, "--viewcast", RELAY_PROGRAM, "--bots", "0");
  return () => joinGame(t, browser, url);
}

/** Where the page draws its avatar, and where the relay last said that it is. */
function positions(page: Page): Promise<{ drawn: number; judged: number }> {
  return page.evaluate(() => ({
    drawn: arena.view()?.me?.x ?? NaN,
    judged: arena.client.scene.replica.avatar?.position?.[0] ?? NaN,
  }));
}

async function untilAgreedBeyond(page: Page, x: number): Promise<number> {
  await until("the server and the page to agree", async () => {
    const { drawn, judged } = await positions(page);
    return judged > x && Math.abs(drawn - judged) < 0.011;
  });
  return (await positions(page)).judged;
}

/** Each position along x that a player's frames gave for the other player. */
function positionsSent({ received }: Player): number[] {
  const replica = new Replica({ precision: 0.01 });
  return received
    .filter(([kind]) => kind === 2)
    .flatMap((frame) => {
      replica.apply(frame);
      const players = [...replica.entities.values()].filter(
        (entity) => entity.class === Class.Player,
      );
      return players.find((entity) => entity !== replica.avatar)?.position?.[0] ?? [];
    });
}

test("a key moves the avatar before the server can know of it", async (t) => {
  const join = await emptyArena(t);
  const { page } = await join();
  // Far past the slider's end, so that no busy machine lets an ack back in time.
  await page.locator("#delay").evaluate((slider) => slider.setAttribute("max", "600000"));
  await page.locator("#delay").fill("600000");
  await page.keyboard.down("ArrowRight");
  await page.waitForFunction(() => (arena.view()?.me?.x ?? NaN) > -5);
  assert.equal((await positions(page)).judged, -6);
});

test("a second player sees it move smoothly", async (t) => {
  const join = await emptyArena(t);
  const [walker, watcher] = [await join(), await join()];
  await watcher.page.waitForFunction(() => arena.view()?.others.length === 1);
  const path = await watcher.page.evaluateHandle(() => [] as number[]);
  const watching = watcher.page.waitForFunction((path) => {
    const x = arena.view()?.others[0]?.x ?? Infinity;
    if (x < 21) path.push(x);
    return x >= 21;
  }, path);
  await walker.page.keyboard.down("KeyD");
  await watching;

  const drawn = await path.jsonValue();
  assert.deepEqual(
    drawn,
    [...drawn].sort((a, b) => a - b),
    "it never goes backwards",
  );
  const [places, sent] = [[...new Set(drawn)], positionsSent(watcher)];
  assert.ok(places.every((x) => x >= Math.min(...sent) && x <= Math.max(...sent)));
  // A busy machine draws few frames, and stalls on some. Without interpolation there would be none.
  const between = places.filter((x) => !sent.includes(x));
  t.diagnostic(
    `${places.length} places drawn, ${between.length} between the ${new Set(sent).size} sent`,
  );
  assert.ok(between.length > places.length / 2, "it is drawn between ticks");
});

test("a team's secret reaches its own player, and never the other team's", async (t) => {
  const join = await emptyArena(t);
  const players = [await join(), await join()];
  const shown: string[] = [];
  for (const { page } of players) {
    await page.waitForFunction(() => arena.view()?.others.length === 1);
    shown.push(await page.locator("#secret").innerText());
  }
  const holders = (text: string) =>
    players.flatMap(({ received }, team) => (Buffer.concat(received).includes(text) ? team : []));
  assert.deepEqual(shown.map(holders), [[0], [1]]);
  // Every round's code name starts with its team's animal.
  assert.deepEqual(["jackal-", "heron-"].map(holders), [[0], [1]]);
  assert.deepEqual(holders('{"team":1,"score"'), [0, 1], "both hold the entity itself");
});

test("on a bad link, a forced misprediction overshoots and is put right", async (t) => {
  const join = await emptyArena(t);
  const { page } = await join();
  for (const [slider, value] of Object.entries({ delay: "300", jitter: "50", error: "200" })) {
    await page.locator(`#${slider}`).fill(value);
  }
  // The page lets go by itself: by the time that we could, it might be at the wall.
  const running = page.waitForFunction(() => {
    const x = arena.view()?.me?.x ?? NaN;
    return x > 4 && dispatchEvent(new KeyboardEvent("keyup", { code: "KeyD" })) && x;
  });
  await page.keyboard.down("KeyD");
  const furthest = Number(await (await running).jsonValue());
  assert.ok((await untilAgreedBeyond(page, -5)) < furthest - 1);
});

test("the game goes on after the relay is killed and started again", async (t) => {
  let relay = await startRelay(RELAY_PROGRAM);
  t.after(() => relay.process.kill());
  const { url } = await startArena(
    t,
    "--control",
    relay.control,
    "--clients",
    relay.clients,
    "--bots",
    "0",
  );
  const { page } = await joinGame(t, browser, url);
  relay.process.kill("SIGKILL");
  await once(relay.process, "exit");
  await page.locator("#trouble", { hasText: "Reconnecting" }).waitFor();
  relay = await startRelay(RELAY_PROGRAM, relay);
  await page.locator("#trouble").waitFor({ state: "hidden" });
  await page.keyboard.down("KeyD");
  await untilAgreedBeyond(page, 0);
});

test("bots score, and stopping the server stops its relay", async (t) => {
  const { url, server, output } = await startArena(t, "--viewcast", RELAY_PROGRAM);
  const { page } = await joinGame(t, browser, url);
  await page.locator(".score b", { hasText: /[1-9]/ }).first().waitFor();
  assert.doesNotMatch(output(), /Rejected/);

  // The relay shares the server's standard error, which closes only once both have ended.
  server.kill("SIGINT");
  await until("both to end", () => server.stderr?.closed);
});
