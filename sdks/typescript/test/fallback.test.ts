import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { Client, type ClientOptions } from "viewcast-client";
import { ClientFixture, FakeSocket, RefusedSocket } from "./support/client-fixture.js";
import { close, datagram, frame, pong } from "./support/frames.js";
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

/** Gives the test one of a browser's globals. */
function setGlobal(t: TestContext, name: string, value: unknown): void {
  const original = Object.getOwnPropertyDescriptor(globalThis, name);
  Object.defineProperty(globalThis, name, { value, configurable: true });
  t.after(() => {
    if (original) Object.defineProperty(globalThis, name, original);
    else Reflect.deleteProperty(globalThis, name);
  });
}

test("no WebSocket is opened when WebTransport works", async (t) => {
  const fixture = new ClientFixture(t, TOKEN, URL);
  await fixture.pass(1.9);
  const session = await fixture.acceptSession();
  fixture.client.sendInput(new Uint8Array());
  await fixture.pass(5);
  assert.deepEqual([fixture.client.transport, fixture.sockets], ["webtransport", []]);
  assert.equal(session.datagrams.sent.length, 1);
  await session.fail("Connection lost.");
  assert.deepEqual(
    [fixture.last.detail, fixture.client.transport, fixture.sockets],
    ["Connection lost.", undefined, []],
  );
});

test("a failure falls back at once and unheard, and the next attempt tries WebTransport again", async (t) => {
  const fixture = new ClientFixture(t, TOKEN, URL);
  await fixture.pass(0);
  await fixture.session.fail("refused");
  const socket = await fixture.accept();
  await fixture.pass(5);
  assert.deepEqual(socket.sentOf("hello"), [[2, 0, 5, ...Buffer.from(TOKEN)]]);
  assert.deepEqual(
    [fixture.client.transport, fixture.disconnections, fixture.sockets],
    ["websocket", [], [socket]],
  );
  socket.bufferedAmount = 1 << 20;
  assert.equal(fixture.client.sendInput(new Uint8Array()), undefined);
  socket.fire("close");
  await fixture.acceptSession();
  assert.equal(fixture.client.transport, "webtransport");
});

test("after 2 s of silence both race, and only the winner gets the hello", async (t) => {
  for (const winner of ["websocket", "webtransport"]) {
    const fixture = new ClientFixture(t, TOKEN, URL);
    await fixture.pass(2);
    const { socket, session } = fixture;
    if (winner === "websocket") await fixture.accept();
    else await fixture.acceptSession();
    // The loser's last events are late.
    if (winner === "websocket") await session.open();
    else for (const type of ["open", "close"] as const) socket.fire(type);
    await fixture.pass(1);
    assert.deepEqual([fixture.client.transport, fixture.disconnections], [winner, []]);
    const lost = [winner !== "websocket", winner !== "webtransport"];
    assert.deepEqual([socket.closed, session.wasClosed], lost);
    assert.deepEqual([socket.sent.length === 0, session.stream.sent.length === 0], lost);
  }
});

test("a slow WebTransport still wins after the fallback has failed or been refused", async (t) => {
  for (const options of [{}, { WebSocket: RefusedSocket }]) {
    const fixture = new ClientFixture(t, TOKEN, URL, options);
    await fixture.pass(3);
    fixture.sockets[0]?.fire("close");
    await fixture.acceptSession();
    assert.deepEqual([fixture.client.transport, fixture.disconnections], ["webtransport", []]);
  }
});

test("when all fail the game hears every cause, once", async (t) => {
  const getToken = t.mock.fn(() => PINNING);
  const fixture = new ClientFixture(t, getToken, LOCAL_URL);
  await fixture.pass(0);
  await fixture.session.fail("refused");
  fixture.socket.fire("close");
  fixture.socket.fire("close");
  fixture.socket.fire("close");
  assert.deepEqual(
    fixture.disconnections.map(({ detail }) => detail),
    ["webtransport: refused; websocket: the WebSocket closed; websocket: the WebSocket closed"],
  );
  await fixture.acceptSession();
  assert.equal(getToken.mock.callCount(), 2, "the pinned certificate may have been the cause");
});

test("when both stay silent the attempt times out, and both are closed", async (t) => {
  const fixture = new ClientFixture(t, TOKEN, URL);
  await fixture.pass(10);
  assert.deepEqual(
    [fixture.last.reason, fixture.session.wasClosed, fixture.socket.closed],
    ["timeout", true, true],
  );
});

test("silence also replaces a token that pins a certificate, and no other", async (t) => {
  let calls = 0;
  const fixture = new ClientFixture(t, () => (calls++ === 0 ? PINNING : TOKEN), URL);
  await fixture.pass(25);
  assert.deepEqual([fixture.disconnections.length, calls], [2, 2]);
});

test("a path that drops UDP after the handshake gives the fallback the next head start", async (t) => {
  const losses: Record<string, (fixture: ClientFixture) => Promise<unknown>> = {
    "no welcome": async (fixture) => {
      await fixture.session.open();
      await fixture.pass(10);
      assert.ok(fixture.session.wasClosed, "its hello cannot get through later");
    },
    "no pong": (fixture) => fixture.acceptSession().then(() => fixture.pass(10)),
    "the browser gives up": (fixture) =>
      fixture.acceptSession().then((session) => session.fail("lost")),
  };
  for (const [name, lose] of Object.entries(losses)) {
    const fixture = new ClientFixture(t, TOKEN, URL);
    await fixture.pass(0);
    await lose(fixture);
    const socket = await fixture.accept();
    await fixture.pass(3);
    const { client, sessions, disconnections } = fixture;
    assert.deepEqual(
      [client.transport, sessions.length, disconnections.length],
      ["websocket", 1, 1],
      name,
    );
    socket.fire("close");
    await fixture.acceptSession();
    assert.deepEqual([client.transport, fixture.sockets], ["webtransport", [socket]], name);
  }
});

test("WebTransport is still tried when the fallback has the head start and fails", async (t) => {
  const fixture = new ClientFixture(t, TOKEN, URL);
  await (await fixture.acceptSession()).fail("lost");
  await fixture.pass(1);
  fixture.socket.fire("close");
  await fixture.acceptSession();
  assert.deepEqual([fixture.client.transport, fixture.disconnections.length], ["webtransport", 1]);
});

test("WebTransport keeps its head start after a Close, or a session that lasted", async (t) => {
  const fixture = new ClientFixture(t, TOKEN, URL);
  await (await fixture.acceptSession()).receive(close(12, 1));
  const session = await fixture.acceptSession();
  for (let tick = 1; tick <= 30; tick++) {
    await session.receive(frame(tick, tick, []));
    await fixture.pass(1);
  }
  await session.fail("lost");
  await fixture.acceptSession();
  assert.deepEqual(
    [fixture.client.transport, fixture.sessions.length, fixture.sockets],
    ["webtransport", 3, []],
  );
});

test("closing during the head start opens nothing more", async (t) => {
  const fixture = new ClientFixture(t, TOKEN, URL);
  await fixture.pass(1);
  fixture.client.close();
  await fixture.pass(20);
  assert.deepEqual(
    [fixture.session.wasClosed, fixture.sockets, fixture.disconnections],
    [true, [], []],
  );
});

test("the first fallback is plain only for a development token on loopback, unless it is named", async (t) => {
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
    // The fallback is used both where WebTransport is missing and where it refuses the options.
    for (const WebTransport of [undefined, RefusedSession]) {
      assert.equal(
        (await new ClientFixture(t, token, url, { ...options, WebTransport }).accept()).url,
        dialled,
      );
    }
  }
});

test("only on loopback, and not from a secure page, are both ws:// and wss:// tried", async (t) => {
  const cases: [string, string, string, string[]][] = [
    ["http://localhost", LOCAL_URL, PINNING, ["ws", "wss"]],
    ["http://localhost", LOCAL_URL, TOKEN, ["wss", "ws"]],
    ["http://localhost", URL, PINNING, ["wss"]],
    ["http://localhost", URL, TOKEN, ["wss"]],
    ["https://game.test", LOCAL_URL, PINNING, ["wss"]],
    ["https://game.test", LOCAL_URL, TOKEN, ["wss"]],
  ];
  for (const [origin, url, token, schemes] of cases) {
    await t.test(`${url} from ${origin}: ${schemes.join(", ")}`, async (t) => {
      setGlobal(t, "origin", origin);
      const fixture = new ClientFixture(t, token, url);
      await fixture.pass(0);
      await fixture.session.fail("refused");
      for (const scheme of schemes) {
        assert.deepEqual([fixture.socket.url.split(":")[0], fixture.disconnections], [scheme, []]);
        fixture.socket.fire("close");
      }
      assert.deepEqual([fixture.sockets.length, fixture.last.reason], [schemes.length, "network"]);
    });
  }
});

test("WebSocket has the head start on WebKit, and on no other engine", async (t) => {
  const webKit = "AppleWebKit/605.1.15 (KHTML, like Gecko)";
  const blink = "AppleWebKit/537.36 (KHTML, like Gecko)";
  const leaders = {
    [`(Macintosh) ${webKit} Version/26.4 Safari/605.1.15`]: "websocket",
    [`(iPhone) ${webKit} CriOS/140.0 Mobile/15E148 Safari/604.1`]: "websocket",
    [`(iPhone) ${webKit} Mobile/15E148`]: "websocket",
    [`(Linux; Android 10; K) ${blink} Chrome/140.0.0.0 Mobile Safari/537.36`]: "webtransport",
    "(Macintosh; rv:140.0) Gecko/20100101 Firefox/140.0": "webtransport",
  };
  for (const [userAgent, leader] of Object.entries(leaders)) {
    await t.test(userAgent, async (t) => {
      setGlobal(t, "navigator", { userAgent });
      const fixture = new ClientFixture(t, TOKEN, URL);
      await fixture.pass(1.9);
      const started = () => [fixture.sockets.length, fixture.sessions.length];
      assert.deepEqual(started(), leader === "websocket" ? [1, 0] : [0, 1]);
      await fixture.pass(0.1);
      assert.deepEqual(started(), [1, 1]);
    });
  }
});

/** Plays for so many seconds, in which datagrams arrive and the stream may answer. */
async function play(fixture: ClientFixture, seconds: number, stream: "answers" | "stalls") {
  const { session } = fixture;
  for (let second = 0; second < seconds; second++) {
    await session.datagrams.receive(datagram(1));
    if (stream === "answers") await session.receive(pong(0));
    await fixture.pass(1);
  }
}

test("a stream that stalls while datagrams go on gives WebSocket the lead for good", async (t) => {
  const fixture = new ClientFixture(t, TOKEN, URL);
  await fixture.acceptSession();
  await play(fixture, 40, "answers");
  await play(fixture, 10, "stalls");
  assert.equal(fixture.last.reason, "timeout");
  assert.match(fixture.last.detail, /stream stalled/);
  (await fixture.accept()).fire("close");
  await fixture.accept();
  assert.deepEqual([fixture.client.transport, fixture.sessions.length], ["websocket", 1]);
});

test("a busy stream has stalled if the last datagram was frames ahead of it", async (t) => {
  for (const [follows, sockets] of [
    [5, 0],
    [6, 1],
  ]) {
    const fixture = new ClientFixture(t, TOKEN, URL);
    const session = await fixture.acceptSession();
    await play(fixture, 40, "answers");
    await session.receive(frame(1, 1));
    await session.datagrams.receive(datagram(2, [], { follows }));
    await fixture.pass(12);
    assert.deepEqual([fixture.last.reason, fixture.sockets.length], ["timeout", sockets]);
  }
});

test("neither a stall that passes nor a dead link counts against WebTransport", async (t) => {
  const fixture = new ClientFixture(t, TOKEN, URL);
  await fixture.acceptSession();
  await play(fixture, 8, "stalls");
  await play(fixture, 40, "answers");
  await play(fixture, 1, "stalls");
  await fixture.pass(9);
  assert.equal(fixture.last.detail, "the relay answered none of 10 pings");
  await fixture.acceptSession();
  assert.deepEqual([fixture.client.transport, fixture.sockets], ["webtransport", []]);
});

const ADVICE = /give the relay a certificate, or name a ws:\/\/ URL/;

test("blocked UDP off loopback opens no plain socket, and the game hears what to do", async (t) => {
  for (const udp of ["refused", "silent", "unsupported"]) {
    const fixture = new ClientFixture(
      t,
      PINNING,
      URL,
      udp === "unsupported" ? { WebTransport: undefined } : {},
    );
    await fixture.pass(2);
    if (udp === "refused") await fixture.session.fail("refused");
    fixture.socket.fire("close");
    if (udp === "silent") await fixture.pass(8);
    assert.deepEqual(
      fixture.sockets.map(({ url }) => url),
      ["wss://relay.test:7401/v1/watch"],
    );
    assert.match(fixture.last.detail, /the WebSocket closed/, udp);
    assert.match(fixture.last.detail, ADVICE, udp);
  }
});

test("there is no such advice once wss:// has opened, as through a proxy with TLS", async (t) => {
  const fixture = new ClientFixture(t, PINNING, URL, { WebTransport: undefined });
  (await fixture.accept()).fire("close");
  assert.equal(fixture.last.detail, "the WebSocket closed");
});

test("with the fallback off no WebSocket is opened", async (t) => {
  const fixture = new ClientFixture(t, TOKEN, URL, { fallback: false });
  await fixture.pass(3);
  await fixture.session.fail("refused");
  assert.deepEqual([fixture.last.detail, fixture.sockets], ["refused", []]);
});

test("what no retry can mend is refused or final", async (t) => {
  const make = (options: Partial<ClientOptions>) => () =>
    new Client({ url: URL, token: "", ...options });
  Reflect.deleteProperty(globalThis, "WebSocket");
  assert.throws(make({}), /the WebSocket option/);
  assert.throws(make({ fallback: false, WebSocket: FakeSocket }), /the WebTransport option/);
  assert.throws(make({ fallback: URL }), /such as ws:\/\/HOST:PORT or wss:\/\/HOST:PORT$/);
  const fixture = new ClientFixture(t, TOKEN, URL, {
    WebTransport: RefusedSession,
    WebSocket: RefusedSocket,
  });
  await fixture.pass(0);
  assert.deepEqual(fixture.last, {
    reason: "unusable_url",
    detail: "insecure",
    retryIn: undefined,
  });
});
