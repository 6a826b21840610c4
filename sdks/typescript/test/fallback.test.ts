import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, type ClientOptions } from "viewcast-client";
import { close, frame } from "./support/frames.js";
import { FakeSocket, Rig } from "./support/rig.js";
import { FakeSession, tokenWith } from "./support/session.js";

const URL = "https://relay.test:7401";
const LOCAL_URL = "https://localhost:7401";
const TOKEN = "a.b.c";
const PINNING = tokenWith({ certificates: ["0f".repeat(32)] });

class RefusedSession extends FakeSession {
  constructor() {
    super("", {});
    throw new Error("not supported");
  }
}

class RefusedSocket extends FakeSocket {
  constructor() {
    super();
    throw new Error("insecure");
  }
}

test("no WebSocket is opened when WebTransport works", async (t) => {
  const rig = new Rig(t, TOKEN, URL);
  await rig.pass(1.9);
  const session = await rig.acceptSession();
  rig.client.sendInput(new Uint8Array());
  await rig.pass(5);
  assert.deepEqual([rig.client.transport, rig.sockets], ["webtransport", []]);
  assert.equal(session.datagrams.sent.length, 1);
  await session.fail("Connection lost.");
  assert.deepEqual(
    [rig.last.detail, rig.client.transport, rig.sockets],
    ["Connection lost.", undefined, []],
  );
});

test("a failure falls back at once and unheard, and the next attempt tries WebTransport again", async (t) => {
  const rig = new Rig(t, TOKEN, URL);
  await rig.pass(0);
  await rig.session.fail("refused");
  const socket = await rig.accept();
  await rig.pass(5);
  assert.deepEqual(socket.sentOf("hello"), [[1, 0, 5, ...Buffer.from(TOKEN)]]);
  assert.deepEqual(
    [rig.client.transport, rig.disconnections, rig.sockets],
    ["websocket", [], [socket]],
  );
  socket.bufferedAmount = 1 << 20;
  assert.equal(rig.client.sendInput(new Uint8Array()), undefined);
  socket.fire("close");
  await rig.acceptSession();
  assert.equal(rig.client.transport, "webtransport");
});

test("after 2 s of silence both race, and only the winner gets the hello", async (t) => {
  for (const winner of ["websocket", "webtransport"]) {
    const rig = new Rig(t, TOKEN, URL);
    await rig.pass(2);
    const { socket, session } = rig;
    if (winner === "websocket") await rig.accept();
    else await rig.acceptSession();
    // The loser's last events are late.
    if (winner === "websocket") await session.open();
    else for (const type of ["open", "close"] as const) socket.fire(type);
    await rig.pass(1);
    assert.deepEqual([rig.client.transport, rig.disconnections], [winner, []]);
    const lost = [winner !== "websocket", winner !== "webtransport"];
    assert.deepEqual([socket.closed, session.wasClosed], lost);
    assert.deepEqual([socket.sent.length === 0, session.stream.sent.length === 0], lost);
  }
});

test("a slow WebTransport still wins after the fallback has failed or been refused", async (t) => {
  for (const options of [{}, { WebSocket: RefusedSocket }]) {
    const rig = new Rig(t, TOKEN, URL, options);
    await rig.pass(3);
    rig.sockets[0]?.fire("close");
    await rig.acceptSession();
    assert.deepEqual([rig.client.transport, rig.disconnections], ["webtransport", []]);
  }
});

test("when both fail the game hears both causes, once", async (t) => {
  let calls = 0;
  const rig = new Rig(t, () => (calls++, PINNING), LOCAL_URL);
  await rig.pass(0);
  await rig.session.fail("refused");
  rig.socket.fire("close");
  rig.socket.fire("close");
  assert.deepEqual(
    rig.disconnections.map(({ detail }) => detail),
    ["webtransport: refused; websocket: the WebSocket closed"],
  );
  await rig.acceptSession();
  assert.equal(calls, 2, "the pinned certificate may have been the cause");
});

test("when both stay silent the attempt times out, and both are closed", async (t) => {
  const rig = new Rig(t, TOKEN, URL);
  await rig.pass(10);
  assert.deepEqual(
    [rig.last.reason, rig.session.wasClosed, rig.socket.closed],
    ["timeout", true, true],
  );
});

test("silence also replaces a token that pins a certificate, and no other", async (t) => {
  let calls = 0;
  const rig = new Rig(t, () => (calls++ === 0 ? PINNING : TOKEN), URL);
  await rig.pass(25);
  assert.deepEqual([rig.disconnections.length, calls], [2, 2]);
});

test("a path that drops UDP after the handshake gives the fallback the next head start", async (t) => {
  const losses: Record<string, (rig: Rig) => Promise<unknown>> = {
    "no welcome": async (rig) => {
      await rig.session.open();
      await rig.pass(10);
      assert.ok(rig.session.wasClosed, "its hello cannot get through later");
    },
    "no pong": (rig) => rig.acceptSession().then(() => rig.pass(10)),
    "the browser gives up": (rig) => rig.acceptSession().then((session) => session.fail("lost")),
  };
  for (const [name, lose] of Object.entries(losses)) {
    const rig = new Rig(t, TOKEN, URL);
    await rig.pass(0);
    await lose(rig);
    const socket = await rig.accept();
    await rig.pass(3);
    const { client, sessions, disconnections } = rig;
    assert.deepEqual(
      [client.transport, sessions.length, disconnections.length],
      ["websocket", 1, 1],
      name,
    );
    socket.fire("close");
    await rig.acceptSession();
    assert.deepEqual([client.transport, rig.sockets], ["webtransport", [socket]], name);
  }
});

test("WebTransport is still tried when the fallback has the head start and fails", async (t) => {
  const rig = new Rig(t, TOKEN, URL);
  await (await rig.acceptSession()).fail("lost");
  await rig.pass(1);
  rig.socket.fire("close");
  await rig.acceptSession();
  assert.deepEqual([rig.client.transport, rig.disconnections.length], ["webtransport", 1]);
});

test("WebTransport keeps its head start after a Close, or a session that lasted", async (t) => {
  const rig = new Rig(t, TOKEN, URL);
  await (await rig.acceptSession()).receive(close(12, 1));
  const session = await rig.acceptSession();
  for (let tick = 1; tick <= 30; tick++) {
    await session.receive(frame(tick, tick, []));
    await rig.pass(1);
  }
  await session.fail("lost");
  await rig.acceptSession();
  assert.deepEqual(
    [rig.client.transport, rig.sessions.length, rig.sockets],
    ["webtransport", 3, []],
  );
});

test("closing during the head start opens nothing more", async (t) => {
  const rig = new Rig(t, TOKEN, URL);
  await rig.pass(1);
  rig.client.close();
  await rig.pass(20);
  assert.deepEqual([rig.session.wasClosed, rig.sockets, rig.disconnections], [true, [], []]);
});

test("the fallback is plain only for a development token on loopback, unless it is named", async (t) => {
  const cases: [string, string, Partial<ClientOptions>, string][] = [
    [URL, TOKEN, {}, "wss://relay.test:7401/v1/watch"],
    [URL, PINNING, {}, "wss://relay.test:7401/v1/watch"],
    [LOCAL_URL, TOKEN, {}, "wss://localhost:7401/v1/watch"],
    [LOCAL_URL, PINNING, {}, "ws://localhost:7401/v1/watch"],
    ["https://relay.test/eu?a=1", TOKEN, {}, "wss://relay.test/eu?a=1"],
    ["https://[::1]", PINNING, {}, "ws://[::1]:443/v1/watch"],
    ["https://127.8.9.10:80", PINNING, {}, "ws://127.8.9.10/v1/watch"],
    ["https://LOCALHOST", PINNING, {}, "ws://localhost:443/v1/watch"],
    ["https://127.0.0.1.relay.test", PINNING, {}, "wss://127.0.0.1.relay.test/v1/watch"],
    ["https://localhost.relay.test", PINNING, {}, "wss://localhost.relay.test/v1/watch"],
    ["https://notlocalhost", PINNING, {}, "wss://notlocalhost/v1/watch"],
    ["https://localhost:1@relay.test", PINNING, {}, "wss://localhost:1@relay.test/v1/watch"],
    ["https://192.168.0.127", PINNING, {}, "wss://192.168.0.127/v1/watch"],
    ["https://[fd00::1]", PINNING, {}, "wss://[fd00::1]/v1/watch"],
    [URL, PINNING, { fallback: "ws://relay.test:7401" }, "ws://relay.test:7401/v1/watch"],
    [URL, PINNING, { fallback: "wss://edge.test" }, "wss://edge.test/v1/watch"],
  ];
  for (const [url, token, options, dialled] of cases) {
    // Where WebTransport is missing, and where it refuses the options.
    for (const WebTransport of [undefined, RefusedSession]) {
      assert.equal(
        (await new Rig(t, token, url, { ...options, WebTransport }).accept()).url,
        dialled,
      );
    }
  }
});

const ADVICE = /give the relay a certificate, or name a ws:\/\/ URL/;

test("blocked UDP off loopback opens no plain socket, and the game hears what to do", async (t) => {
  for (const udp of ["refused", "silent", "unsupported"]) {
    const rig = new Rig(t, PINNING, URL, udp === "unsupported" ? { WebTransport: undefined } : {});
    await rig.pass(2);
    if (udp === "refused") await rig.session.fail("refused");
    rig.socket.fire("close");
    if (udp === "silent") await rig.pass(8);
    assert.deepEqual(
      rig.sockets.map(({ url }) => url),
      ["wss://relay.test:7401/v1/watch"],
    );
    assert.match(rig.last.detail, /the WebSocket closed/, udp);
    assert.match(rig.last.detail, ADVICE, udp);
  }
});

test("there is no such advice once wss:// has opened, as through a proxy with TLS", async (t) => {
  const rig = new Rig(t, PINNING, URL, { WebTransport: undefined });
  (await rig.accept()).fire("close");
  assert.equal(rig.last.detail, "the WebSocket closed");
});

test("with the fallback off no WebSocket is opened", async (t) => {
  const rig = new Rig(t, TOKEN, URL, { fallback: false });
  await rig.pass(3);
  await rig.session.fail("refused");
  assert.deepEqual([rig.last.detail, rig.sockets], ["refused", []]);
});

test("what no retry can mend is refused or final", async (t) => {
  const make = (options: Partial<ClientOptions>) => () =>
    new Client({ url: URL, token: "", ...options });
  Reflect.deleteProperty(globalThis, "WebSocket");
  assert.throws(make({}), /the WebSocket option/);
  assert.throws(make({ fallback: false, WebSocket: FakeSocket }), /the WebTransport option/);
  assert.throws(make({ fallback: URL }), /such as ws:\/\/HOST:PORT or wss:\/\/HOST:PORT$/);
  const rig = new Rig(t, TOKEN, URL, { WebTransport: RefusedSession, WebSocket: RefusedSocket });
  await rig.pass(0);
  assert.deepEqual(rig.last, { reason: "unusable_url", detail: "insecure", retryIn: undefined });
});
