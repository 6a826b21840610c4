import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import type { TokenSource } from "viewcast-client";
import { ClientFixture } from "./support/client-fixture.js";
import { close, datagram, frame, record, varint, welcome, WELCOME } from "./support/frames.js";
import { FakeSession, FakeChannel, prefixed, tokenWith } from "./support/session.js";

const URL = "https://relay.test:7401";
const alone = (t: TestContext, token: TokenSource = "a.b.c") =>
  new ClientFixture(t, token, URL, { fallback: false });
const entered = frame(1, 1, [record.enter(0, 5n), record.place(0, [1, 0, 0])]);
const moved = (tick: number) => datagram(tick, [record.sample(0, [tick, 0, 0])]);
const receivedX = ({ client }: ClientFixture) =>
  client.scene.replica.entities.get(5n)?.position?.[0];
const input = (sequence: number, size = 0) => [0x13, sequence, 0, size, ...new Uint8Array(size)];

test("the hello asks for datagrams, and each message goes after its length", async (t) => {
  const fixture = alone(t);
  assert.equal(fixture.client.transport, undefined);
  const session = await fixture.acceptSession();
  await session.stream.receive(...prefixed(entered).map((byte) => [byte]));
  await session.datagrams.receive(moved(3), moved(2));
  await fixture.pass(0.2);
  assert.deepEqual([session.url, fixture.client.transport], [`${URL}/v1/watch`, "webtransport"]);
  assert.equal(receivedX(fixture), 3);
  const [hello, ping, ack] = [
    [0x11, 2, 1, 5, ...Buffer.from("a.b.c")],
    [0x14, 1],
    [0x12, 1],
  ];
  assert.deepEqual(session.stream.sent.flat(), prefixed(hello, ping, ack));
  assert.ok(session.datagrams.incomingHighWaterMark > 100);
});

test("a development token's certificates are pinned, and no other token's", async (t) => {
  // The name makes the payload use both of base64url's own characters.
  const token = tokenWith({ name: "???>>>é", certificates: ["0f".repeat(32), "a0".repeat(32)] });
  assert.match(token, /_.*-/);
  assert.deepEqual((await alone(t, token).acceptSession()).options, {
    serverCertificateHashes: [0x0f, 0xa0].map((byte) => ({
      algorithm: "sha-256",
      value: new Uint8Array(32).fill(byte),
    })),
  });
  const claims = [undefined, null, "0f".repeat(32), [], ["0f"], [7, null], ["zz".repeat(32)]];
  for (const other of [
    "",
    "a.!.c",
    tokenWith(null),
    ...claims.map((certificates) => tokenWith({ certificates })),
  ]) {
    assert.deepEqual((await alone(t, other).acceptSession()).options, {});
  }
});

test("a pinned certificate that fails brings a fresh token, and other failures do not", async (t) => {
  for (const [certificates, expected] of [
    [["0f".repeat(32)], 2],
    [undefined, 1],
  ] as const) {
    let calls = 0;
    const fixture = alone(t, () => tokenWith({ certificates, call: ++calls }));
    await fixture.pass(0);
    await fixture.session.fail("Opening handshake failed.");
    await (await fixture.acceptSession()).fail("Connection lost.");
    await fixture.acceptSession();
    assert.deepEqual([calls, fixture.client.isConnected], [expected, true]);
  }
});

test("a datagram that overtakes the welcome is dropped", async (t) => {
  const fixture = alone(t);
  await fixture.pass(0);
  await fixture.session.open();
  await fixture.session.datagrams.receive(datagram(2, [record.inputAck(1)], { needs: 0 }), [0xff]);
  await fixture.session.receive(welcome({ ...WELCOME, datagrams: true }));
  assert.deepEqual(
    [fixture.client.isConnected, fixture.client.scene.replica.inputAck],
    [true, undefined],
  );
});

test("datagrams count in a connection's bytes, but do not keep it alive", async (t) => {
  const fixture = alone(t);
  const session = await fixture.acceptSession();
  for (let tick = 1; tick <= 9; tick++) {
    await session.datagrams.receive(moved(tick));
    await fixture.pass(1);
  }
  assert.equal(fixture.client.stats.bytesPerSecond, moved(9).length);
  await fixture.pass(1);
  assert.deepEqual([fixture.last.reason, session.wasClosed], ["timeout", true]);
});

test("each input is repeated with up to seven before it, as far as they fit", async (t) => {
  const fixture = alone(t);
  const { stream, datagrams } = await fixture.acceptSession();
  const send = async (size: number) => {
    fixture.client.sendInput(new Uint8Array(size));
    await fixture.pass(0);
    return datagrams.sent.splice(0);
  };
  const small = Array.from({ length: 10 }, (_, index) => input(index + 1));
  for (let count = 1; count <= 10; count++) {
    assert.deepEqual(await send(0), [prefixed(...small.slice(0, count).slice(-8))]);
  }
  assert.deepEqual(await send(85), [prefixed(input(9), input(10), input(11, 85))]);
  assert.deepEqual(await send(96), []);
  assert.deepEqual(await send(0), [prefixed(input(13))]);
  assert.deepEqual(
    stream.sent.slice(2).flat(),
    prefixed(...small, input(11, 85), input(12, 96), input(13)),
  );
});

test("without the relay's consent nothing goes in datagrams", async (t) => {
  const fixture = alone(t);
  const session = await fixture.acceptSession({ datagrams: false });
  await session.receive(entered);
  await session.datagrams.receive(moved(2));
  assert.equal(fixture.client.sendInput(new Uint8Array()), 1);
  await fixture.pass(0);
  assert.deepEqual([session.datagrams.sent, receivedX(fixture)], [[], 1]);
});

test("a browser with only the newer names for datagrams works too", async (t) => {
  const outgoing = new FakeChannel();
  const datagrams = {
    readable: new FakeChannel().readable,
    maxDatagramSize: 100,
    incomingMaxBufferedDatagrams: 1,
    createWritable: () => outgoing.writable,
  };
  const fixture = alone(t);
  await fixture.pass(0);
  Object.assign<FakeSession, object>(fixture.session, { datagrams });
  await fixture.acceptSession();
  fixture.client.sendInput(new Uint8Array());
  await fixture.pass(0);
  assert.deepEqual(outgoing.sent, [prefixed(input(1))]);
  assert.ok(datagrams.incomingMaxBufferedDatagrams > 100);
});

test("what cannot leave is bounded, and sending resumes afterwards", async (t) => {
  const fixture = alone(t);
  const { stream, datagrams } = await fixture.acceptSession({
    inputsPerSecond: 9000,
    inputsAtOnce: 9000,
  });
  const releases = [stream.block(), datagrams.block()];
  const send = () => fixture.client.sendInput(new Uint8Array(90));
  const accepted = Array.from({ length: 5000 }, send).filter(Boolean).length;
  assert.ok(accepted > 2000 && accepted < 3000, `${accepted} were accepted`);
  for (const release of releases) await release();
  assert.equal(datagrams.sent.length, 8);
  assert.equal(send(), accepted + 1);
  await fixture.pass(0);
  assert.equal(datagrams.sent.length, 9);
});

test("closing keeps the session until the relay has read the last inputs", async (t) => {
  const fixture = alone(t);
  const session = await fixture.acceptSession();
  const release = session.stream.block();
  for (let count = 0; count < 3; count++) fixture.client.sendInput(new Uint8Array());
  fixture.client.close();
  await session.receive(entered);
  await fixture.pass(2);
  assert.deepEqual([session.wasClosed, receivedX(fixture)], [false, undefined]);
  await release();
  assert.deepEqual(session.stream.sent.slice(2).flat(), prefixed(input(1), input(2), input(3)));
  assert.deepEqual([session.wasClosed, fixture.disconnections], [true, []]);
});

test("closing gives up on a relay that does not answer", async (t) => {
  const fixture = alone(t);
  const session = await fixture.acceptSession();
  session.stream.onFinished = undefined;
  fixture.client.close();
  await fixture.pass(2.9);
  assert.equal(session.wasClosed, false);
  await fixture.pass(0.1);
  assert.deepEqual([session.wasClosed, fixture.disconnections], [true, []]);
});

test("a Close is heard though writing has failed and the stream ends behind it", async (t) => {
  const fixture = alone(t);
  const { stream, datagrams } = await fixture.acceptSession();
  stream.drained = datagrams.drained = Promise.reject(new Error("Received STOP_SENDING."));
  fixture.client.sendInput(new Uint8Array());
  await fixture.pass(0);
  void stream.receive(prefixed(close(7, 0), entered));
  stream.relay.close();
  await fixture.pass(20);
  assert.deepEqual(fixture.disconnections, [
    { reason: "replaced", detail: "because", retryIn: undefined },
  ]);
  assert.equal(receivedX(fixture), undefined);
});

test("each way that a session can end is reported once, and retried", async (t) => {
  const cases: [(session: FakeSession) => unknown, string, RegExp][] = [
    [(session) => session.fail("Connection lost."), "network", /Connection lost/],
    [(session) => session.close(), "network", /session closed/],
    [({ stream }) => stream.relay.close(), "network", /stream ended/],
    [({ stream }) => stream.relay.error(new Error("reset")), "network", /reset/],
    [
      ({ stream }) => stream.receive([5, 2]).then(() => stream.relay.close()),
      "malformed",
      /ends inside a message/,
    ],
    [({ stream }) => stream.receive(varint((16 << 20) + 1)), "malformed", /16777217 bytes/],
    [({ stream }) => stream.receive(Array(10).fill(0x80)), "malformed", /length is out of range/],
    [({ stream }) => stream.receive([0]), "malformed", /ends inside its kind/],
    [(session) => session.receive(moved(1)), "malformed", /unknown message kind 0x05/],
    [({ datagrams }) => datagrams.receive(entered), "malformed", /is not a datagram/],
    [({ datagrams }) => datagrams.receive([]), "malformed", /ends inside its kind/],
  ];
  for (const [end, reason, detail] of cases) {
    const fixture = alone(t);
    const session = await fixture.acceptSession();
    await end(session);
    await fixture.pass(0);
    assert.match(fixture.last.detail, detail);
    assert.deepEqual([fixture.last.reason, session.wasClosed], [reason, true]);
    await fixture.acceptSession();
    assert.deepEqual([fixture.disconnections.length, fixture.client.isConnected], [1, true]);
  }
});
