// Calls to the admin API. Paths are relative, so that the page also works behind a proxy's prefix.

const CREDENTIAL_KEY = "viewcast-credential";
const DEADLINE_MS = 10_000;

type Query = Record<string, string | number | boolean>;

/** The relay's own refusal. Any other error means that it could not be reached. */
export class Refusal extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export function setCredential(credential: string): void {
  sessionStorage.setItem(CREDENTIAL_KEY, credential);
}

export function hasCredential(): boolean {
  return sessionStorage.getItem(CREDENTIAL_KEY) !== null;
}

export async function call<T>(method: string, path: string, body?: object): Promise<T> {
  const headers = new Headers();
  const credential = sessionStorage.getItem(CREDENTIAL_KEY);
  if (credential !== null) headers.set("Authorization", `Bearer ${credential}`);
  if (body) headers.set("Content-Type", "application/json");
  const signal = AbortSignal.timeout(DEADLINE_MS);
  const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) });
  const answer: unknown = response.status === 204 ? undefined : await response.json();
  if (response.ok) return answer as T;
  const { error } = answer as { error: { code: string; message: string } };
  throw new Refusal(error.code, error.message);
}

export function get<T>(path: string, query: Query = {}): Promise<T> {
  const pairs = Object.entries(query).map(([key, value]) => [key, String(value)]);
  return call("GET", pairs.length > 0 ? `${path}?${new URLSearchParams(pairs).toString()}` : path);
}

/** As `get`, but undefined if there is no such thing. */
export async function find<T>(path: string, query?: Query): Promise<T | undefined> {
  try {
    return await get<T>(path, query);
  } catch (error) {
    if (error instanceof Refusal && error.code === "not_found") return undefined;
    throw error;
  }
}

export async function isReady(deadline = DEADLINE_MS): Promise<boolean> {
  return (await fetch("readyz", { signal: AbortSignal.timeout(deadline) })).ok;
}

export function worldPath(world: string): string {
  return `v1/worlds/${world}`;
}
