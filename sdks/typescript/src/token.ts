const SHA_256 = /^[0-9a-f]{64}$/;

/**
 * Returns the certificate hashes in a development relay's token. Any other token gives none, even a
 * malformed one: checking tokens is the relay's job.
 */
export function pinsOf(token: string): Uint8Array<ArrayBuffer>[] {
  const payload = (token.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/");
  let claim: unknown;
  try {
    claim = (JSON.parse(atob(payload)) as { certificates?: unknown }).certificates;
  } catch {
    return [];
  }
  if (!Array.isArray(claim)) return [];
  return claim
    .filter((hash): hash is string => typeof hash === "string" && SHA_256.test(hash))
    .map((hash) => Uint8Array.from(hash.match(/../g) ?? [], (pair) => parseInt(pair, 16)));
}
