import { readFileSync } from "node:fs";

/** The messages of the protocol page's worked example, in both directions. */
export function workedExample(): Uint8Array[] {
  const page = readFileSync(new URL("../../../../docs/protocol.md", import.meta.url), "utf8");
  const [, hex = ""] = /```hex\n(.*?)```/s.exec(page) ?? [];
  const digits = hex.split("\n\n").map((message) => message.replace(/#.*|\s/g, ""));
  return digits.map((message) => Uint8Array.from(Buffer.from(message, "hex")));
}
