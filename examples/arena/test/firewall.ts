// Another address for a relay's client port, which lets only TCP through.

import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { pipeline } from "node:stream";
import type { TestContext } from "node:test";

const HOST = "127.0.0.1";
const PORT_ATTEMPTS = 20;

/** A closed UDP port answers with an ICMP error. A silent one swallows its packets. */
export async function startFirewall(
  t: TestContext,
  clients: string,
  udp: "closed" | "silent",
): Promise<{ address: string; dropped: () => number }> {
  for (let attempt = 0; attempt < PORT_ATTEMPTS; attempt++) {
    const proxy = createServer({ noDelay: true }, (player) => {
      const relay = connect({ host: HOST, port: Number(clients.split(":")[1]), noDelay: true });
      pipeline(player, relay, player, () => relay.destroy());
    });
    t.after(() => proxy.close());
    await once(proxy.listen(0, HOST), "listening");
    const { port } = proxy.address() as AddressInfo;

    let dropped = 0;
    const sink = createSocket("udp4", () => dropped++);
    // The number may be another program's on the UDP side.
    const isOurs = await once(sink.bind(port, HOST), "listening").then(Boolean, () => false);
    if (isOurs && udp === "silent") t.after(() => sink.close());
    else sink.close();
    if (isOurs) return { address: `${HOST}:${port}`, dropped: () => dropped };
  }
  assert.fail("found no port that is free for both TCP and UDP");
}
