// Chromium, and what it shows on the inspector's map.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium, type Locator, type Page, type Request } from "playwright-core";
import { DEADLINE_MS, type Relay, until } from "./relay.js";

export async function shows(locator: Locator, text: string | RegExp): Promise<void> {
  await locator.filter({ hasText: text }).first().waitFor();
}

/** Fails if the screen's edge, or an element around it, cuts any of it off. */
export async function isWhollyInSight(locator: Locator): Promise<void> {
  const share = await locator.evaluate(
    (element) =>
      new Promise<number | undefined>((resolve) =>
        new IntersectionObserver(([entry]) => resolve(entry?.intersectionRatio)).observe(element),
      ),
  );
  assert.ok(share !== undefined && share > 0.99, `${share} of ${String(locator)} is in sight`);
}

/** Chromium, from the path or from CHROMIUM. */
export function launch(): Promise<Browser> {
  const onPath = (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, "chromium"));
  const executablePath =
    process.env.CHROMIUM ?? onPath.find(existsSync) ?? assert.fail("install chromium");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Drives the inspector. It must not throw, break its content policy or ask another host for anything. */
export async function inspect(
  browser: Browser,
  relay: Relay,
  hash: string,
  drive: (page: Page) => Promise<void>,
): Promise<void> {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  page.setDefaultTimeout(DEADLINE_MS);
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => {
    // Refusals by the relay are logged too, and are part of some tests.
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
      faults.push(message.text());
  });
  page.on("request", (request) => {
    if (new URL(request.url()).host !== relay.admin) faults.push(`it asked for ${request.url()}`);
  });
  try {
    await page.goto(`http://${relay.admin}/${hash}`);
    await drive(page);
  } finally {
    await page.close();
    assert.deepEqual(faults, []);
  }
}

/**
 * Starts the page again with its clock stopped. The function returned moves that on, and waits for
 * the relay's answers, which so take none of the page's time.
 */
export async function stopClock(page: Page): Promise<(milliseconds: number) => Promise<void>> {
  const address = page.url();
  await page.goto("about:blank");
  const unanswered = new Set<Request>();
  page.on("request", (request) => unanswered.add(request));
  page.on("requestfinished", (request) => unanswered.delete(request));
  page.on("requestfailed", (request) => unanswered.delete(request));
  await page.clock.pauseAt(Date.now() + DEADLINE_MS);
  await page.goto(address);
  return async (milliseconds) => {
    await page.clock.runFor(milliseconds);
    await until("the page has its answers", () => unanswered.size === 0);
  };
}

export interface Spot {
  x: number;
  y: number;
}

/** The middle of the map's pixels of one of the style sheet's colours, from the map's centre. */
export function spotOf(page: Page, colour: string): Promise<Spot | undefined> {
  return page.locator("#map").evaluate((map: HTMLCanvasElement, colour) => {
    const wanted = parseInt(getComputedStyle(map).getPropertyValue(`--${colour}`).slice(1), 16);
    const image = map.getContext("2d")?.getImageData(0, 0, map.width, map.height);
    const pixels = new DataView(image?.data.buffer ?? new ArrayBuffer(0));
    let [x, y, found] = [0, 0, 0];
    for (let index = 0; index < pixels.byteLength / 4; index++) {
      if (pixels.getUint32(4 * index) !== wanted * 256 + 255) continue;
      [x, y, found] = [x + (index % map.width), y + Math.floor(index / map.width), found + 1];
    }
    return found > 0 ? { x: x / found - map.width / 2, y: y / found - map.height / 2 } : undefined;
  }, colour);
}

/** Waits until the colour is drawn at a spot that `fits`, and returns that. */
export async function drawn(
  page: Page,
  colour: string,
  fits: (spot: Spot) => boolean = () => true,
): Promise<Spot> {
  let spot: Spot | undefined;
  await until(`${colour} is drawn where ${String(fits)}`, async () => {
    spot = await spotOf(page, colour);
    return spot !== undefined && fits(spot);
  });
  return spot ?? assert.fail();
}

/** A spot of the map, in the page's coordinates. */
export async function onPage(page: Page, { x, y }: Spot): Promise<[number, number]> {
  const box = (await page.locator("#map").boundingBox()) ?? assert.fail("the map is not shown");
  return [box.x + box.width / 2 + x, box.y + box.height / 2 + y];
}
