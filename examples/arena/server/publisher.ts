// The gRPC link to the relay: ticks go out, players' inputs come back.

import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import * as grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import type { ProtoGrpcType } from "../generated/relay.js";
import type { IssueTokenRequest } from "../generated/viewcast/v1/IssueTokenRequest.js";
import type { IssueTokenResponse__Output } from "../generated/viewcast/v1/IssueTokenResponse.js";
import type { PublishResponse__Output } from "../generated/viewcast/v1/PublishResponse.js";
import type { RelayServiceClient } from "../generated/viewcast/v1/RelayService.js";
import type { Tick } from "../generated/viewcast/v1/Tick.js";
import type { Seats } from "./seats.js";
import { WORLD } from "./world.js";

/** Players have no world until their game server is back, so the waits start short. */
const FIRST_WAIT_MILLIS = 100;
const WAIT_GROWTH = 1.1;
const LONGEST_WAIT_MILLIS = 2000;
/** A stream that lasts this long resets the wait. */
const STEADY_MILLIS = 10_000;
const CALL_MILLIS = 5000;
/** Any other status means that trying again would end the same way, or fight another publisher. */
const WORTH_RETRYING = [
  grpc.status.OK,
  grpc.status.UNAVAILABLE,
  grpc.status.INTERNAL,
  grpc.status.CANCELLED,
  grpc.status.DEADLINE_EXCEEDED,
];
const CHANNEL_OPTIONS = {
  // Without pings, a relay that vanishes silently goes unnoticed for many minutes.
  "grpc.keepalive_time_ms": 5000,
  "grpc.keepalive_timeout_ms": 10_000,
  // A new channel must not inherit the last one's connection, or its back-off.
  "grpc.use_local_subchannel_pool": 1,
  "grpc.enable_http_proxy": 0,
};

const proto = fileURLToPath(new URL("../../../proto/viewcast/v1/relay.proto", import.meta.url));
const definition = loadSync(proto, { longs: String, enums: String, defaults: true, oneofs: true });
const { RelayService } = (grpc.loadPackageDefinition(definition) as unknown as ProtoGrpcType)
  .viewcast.v1;

export class Publisher {
  readonly #controlAddress: string;
  readonly #seats: Seats;
  #relay: RelayServiceClient;
  #wait = FIRST_WAIT_MILLIS;
  /** Set while the world is open. */
  #stream: ReturnType<RelayServiceClient["publish"]> | undefined;

  constructor(controlAddress: string, seats: Seats) {
    this.#controlAddress = controlAddress;
    this.#seats = seats;
    this.#relay = this.#open();
  }

  /** Skips the tick if the relay is away or behind. Each is full, so the next one makes up for it. */
  publish(tick: Tick): void {
    if (this.#stream && !this.#stream.writableNeedDrain) this.#stream.write({ tick });
  }

  async issueToken(viewer: string): Promise<string | undefined> {
    const call = promisify<IssueTokenRequest, IssueTokenResponse__Output | undefined>(
      (request, done) =>
        this.#relay.issueToken(request, { deadline: Date.now() + CALL_MILLIS }, done),
    );
    return (await call({ world: WORLD.name, viewer }))?.token;
  }

  /** Each stream has a new channel, which a load balancer can give to a relay that is not drained. */
  #open(): RelayServiceClient {
    const credentials = grpc.credentials.createInsecure();
    const relay = new RelayService(this.#controlAddress, credentials, CHANNEL_OPTIONS);
    const began = performance.now();
    const stream = relay.publish();
    stream.write({ open: { world: WORLD } });
    stream.on("data", ({ opened, applied, activity }: PublishResponse__Output) => {
      if (opened) {
        console.log("Publishing to the relay");
        this.#stream = stream;
        this.#seats.reset(opened.sessions);
      }
      for (const event of activity?.events ?? []) this.#seats.hear(event);
      for (const rejection of applied?.rejections ?? []) console.error("Rejected:", rejection);
    });
    stream.on("error", () => {
      // The status follows.
    });
    stream.on("status", ({ code, details }: grpc.StatusObject) => {
      const cause = `${grpc.status[code]}: ${details}`;
      if (!WORTH_RETRYING.includes(code)) throw new Error(`the relay ended the stream: ${cause}`);
      if (this.#stream) console.log(`Lost the relay (${cause}); reconnecting`);
      this.#stream = undefined;
      if (performance.now() - began >= STEADY_MILLIS) this.#wait = FIRST_WAIT_MILLIS;
      this.#reopenLater();
    });
    return relay;
  }

  #reopenLater(): void {
    const wait = this.#wait * (0.5 + Math.random() / 2);
    this.#wait = Math.min(this.#wait * WAIT_GROWTH, LONGEST_WAIT_MILLIS);
    setTimeout(() => {
      this.#relay.close();
      this.#relay = this.#open();
    }, wait);
  }
}
