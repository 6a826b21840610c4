// The SDK in headless Firefox, against a real relay.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test, type TestContext } from "node:test";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { GameServer, Relay, until } from "../support/relay.js";

/** With a new profile on a busy machine, Firefox can take over a minute to start. */
const START_MILLIS = 300_000;

/** These keep Firefox from updating, and from talking to anything but the test. */
const PREFERENCES = {
  "app.normandy.enabled": false,
  "app.update.disabledForTesting": true,
  "browser.newtabpage.activity-stream.feeds.system.topsites": false,
  "browser.newtabpage.activity-stream.showSponsored": false,
  "browser.newtabpage.activity-stream.showSponsoredTopSites": false,
  "browser.newtabpage.activity-stream.unifiedAds.adsFeed.enabled": false,
  "browser.newtabpage.enabled": false,
  "browser.region.network.url": "",
  "browser.safebrowsing.downloads.enabled": false,
  "browser.safebrowsing.malware.enabled": false,
  "browser.safebrowsing.phishing.enabled": false,
  "browser.startup.homepage_override.mstone": "ignore",
  "datareporting.healthreport.uploadEnabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
  "datareporting.usage.uploadEnabled": false,
  "dom.push.connection.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "extensions.update.enabled": false,
  "media.gmp-manager.updateEnabled": false,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "network.dns.disabled": true,
  "network.dns.native_https_query": false,
  "network.proxy.type": 0,
  "network.trr.mode": 5,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
  "telemetry.fog.test.localhost_port": -1,
};

interface Report {
  text: string;
  seconds: number;
}

async function servePage(t: TestContext, relay: Relay, token: string) {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL("page.ts", import.meta.url))],
    define: { RELAY_URL: JSON.stringify(`https://${relay.clients}`), TOKEN: JSON.stringify(token) },
    bundle: true,
    write: false,
  });
  const reports: Report[] = [];
  const server = createServer((request, response) => {
    if (request.url === "/report") {
      void json(request).then((report) => {
        reports.push(report as Report);
        response.end();
      });
    } else {
      response.setHeader("content-type", "text/html; charset=utf-8");
      response.end(`<!doctype html><script>${outputFiles[0]?.text}</script>`);
    }
  });
  t.after(() => server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, server, reports };
}

async function openInFirefox(t: TestContext, url: string): Promise<void> {
  const profile = mkdtempSync(join(tmpdir(), "viewcast-firefox-"));
  const lines = Object.entries(PREFERENCES).map(
    ([name, value]) => `user_pref("${name}", ${JSON.stringify(value)});\n`,
  );
  writeFileSync(join(profile, "user.js"), lines.join(""));
  const options = ["--headless", "--no-remote", "--profile", profile, url];
  const firefox = spawn(process.env.FIREFOX ?? "firefox-esr", options, {
    stdio: "ignore",
    // Without this variable, a release of Firefox ignores `services.settings.server`.
    env: { ...process.env, HOME: profile, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
  });
  const exited = once(firefox, "exit");
  t.after(async () => {
    firefox.kill("SIGKILL");
    await exited;
    rmSync(profile, { recursive: true, maxRetries: 10 });
  });
  await Promise.race([once(firefox, "spawn"), exited]);
}

test("WebTransport works, and a stream that is no longer read gives way to WebSocket", async (t) => {
  const relay = await Relay.start(t);
  const game = new GameServer(t, relay);
  // A busy stream is the harder case, because the relay soon stops the datagrams too.
  game.messageBytes = 2000;
  const { url, server, reports } = await servePage(t, relay, await game.issueToken());
  await openInFirefox(t, url);
  await once(server, "request", { signal: AbortSignal.timeout(START_MILLIS) });
  const expected = [
    "connected over webtransport with datagrams",
    "after webtransport",
    "the avatar walks",
    "timeout: WebTransport's stream stalled: the relay answered none of 10 pings",
    "connected over websocket without datagrams",
  ];
  const times: number[] = [];
  for (const [index, text] of expected.entries()) {
    const report = await until(`"${text}"`, () => reports[index]);
    assert.equal(report.text, text);
    times.push(report.seconds);
  }
  await until("an input's ack", () => reports.some(({ text }) => text === "after websocket"));
  const [noticed, replaced] = times.slice(3).map((time) => (time - (times[2] ?? NaN)).toFixed(1));
  t.diagnostic(`the stall was noticed after ${noticed} s, and replaced after ${replaced} s`);
});
