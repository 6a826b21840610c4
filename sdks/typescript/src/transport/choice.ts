// From a URL and what the platform has, to the way of connecting.

import type { Dial } from "../transport.js";
import { withFallback } from "./fallback.js";
import { type WebSocketConstructor, webSocketDial } from "./websocket.js";
import { type WebTransportConstructor, webTransportDial } from "./webtransport.js";

export interface TransportOptions {
  /**
   * `https://HOST:PORT` for WebTransport with a fallback, or `ws://` or `wss://` for WebSocket
   * alone. It gets `/v1/watch` unless it has a path.
   */
  url: string | URL;
  /**
   * For an `https://` URL: the WebSocket URL to fall back to, or `false` for none. The default is
   * the same host, port and path.
   */
  fallback?: string | URL | false;
  /** Needed where there is no global one, as in Node 20. */
  WebSocket?: WebSocketConstructor;
  /** In place of the global one. */
  WebTransport?: WebTransportConstructor;
}

const NO_WEBSOCKET =
  "there is no global WebSocket here (Node has one from version 22): " +
  'pass a constructor, such as the "ws" package\'s, as the WebSocket option';
const NO_WEBTRANSPORT =
  "there is no global WebTransport here, and the fallback is off: " +
  "pass a constructor as the WebTransport option";

export function chooseDial(options: TransportOptions): Dial {
  const platform = globalThis as Partial<TransportOptions>;
  const {
    fallback,
    WebSocket = platform.WebSocket,
    WebTransport = platform.WebTransport,
  } = options;
  const url = watchUrl(options.url, ["ws:", "wss:", "https:"]);
  if (url.protocol !== "https:") return webSocketDial(WebSocket ?? lack(NO_WEBSOCKET), url.href);

  const first = WebTransport && webTransportDial(WebTransport, url.href);
  if (fallback === false) return first ?? lack(NO_WEBTRANSPORT);
  const named = fallback === undefined ? undefined : watchUrl(fallback, ["ws:", "wss:"]);
  if (!WebSocket) return first ?? lack(NO_WEBSOCKET);
  const second: Dial = (listener, pins) => {
    // A relay that made its own certificate has no TLS on the TCP side.
    const { href } = named ?? sameHost(url, pins.length > 0 ? "ws:" : "wss:");
    return webSocketDial(WebSocket, href)(listener, pins);
  };
  return first ? withFallback(first, second) : second;
}

function lack(message: string): never {
  throw new TypeError(message);
}

function sameHost(https: URL, protocol: string): URL {
  // The port is spelt out, because it would be 80 for ws://.
  return Object.assign(new URL(https), { protocol, port: https.port || "443" });
}

function watchUrl(address: string | URL, protocols: string[]): URL {
  let url: URL | undefined;
  try {
    url = new URL(address);
  } catch {
    // Reported below, with what is expected.
  }
  if (!url || !protocols.includes(url.protocol)) {
    const examples = protocols.map((protocol) => `${protocol}//HOST:PORT`).join(" or ");
    throw new TypeError(`"${String(address)}" is not a relay's URL, such as ${examples}`);
  }
  if (url.pathname === "/") url.pathname = "/v1/watch";
  return url;
}
