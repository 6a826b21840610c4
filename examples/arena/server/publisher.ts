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

const RETRY_MILLIS = 500;
const CALL_MILLIS = 5000;
/** Any other status means that trying again would end the same way, or fight another publisher. */
const WORTH_RETRYING = [
  grpc.status.OK,
  grpc.status.UNAVAILABLE,
  grpc.status.INTERNAL,
  grpc.status.CANCELLED,
];

const proto = fileURLToPath(new URL("../../../proto/viewcast/v1/relay.proto", import.meta.url));
const definition = loadSync(proto, { longs: String, enums: String, defaults: true, oneofs: true });
const { RelayService } = (grpc.loadPackageDefinition(definition) as unknown as ProtoGrpcType)
  .viewcast.v1;

export class Publisher {
  readonly #relay: RelayServiceClient;
  readonly #seats: Seats;
  /** Set while the world is open. */
  #stream: ReturnType<RelayServiceClient["publish"]> | undefined;

  constructor(controlAddress: string, seats: Seats) {
    this.#relay = new RelayService(controlAddress, grpc.credentials.createInsecure(), {
      "grpc.initial_reconnect_backoff_ms": RETRY_MILLIS,
      "grpc.max_reconnect_backoff_ms": RETRY_MILLIS,
      "grpc.enable_http_proxy": 0,
    });
    this.#seats = seats;
    this.#open();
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

  #open(): void {
    const stream = this.#relay.publish(new grpc.Metadata({ waitForReady: true }));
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
      this.#stream = undefined;
      const cause = `${grpc.status[code]}: ${details}`;
      if (!WORTH_RETRYING.includes(code)) throw new Error(`the relay ended the stream: ${cause}`);
      console.log(`Lost the relay (${cause}); reconnecting`);
      setTimeout(() => this.#open(), RETRY_MILLIS);
    });
  }
}
