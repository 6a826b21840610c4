// How the page stands with the relay: live, with nothing to show, refused or cut off.

import { hasCredential, Refusal, setCredential } from "../api.js";
import { byId, part, say, setText } from "../dom.js";
import { duration, maybe } from "../format.js";
import type { World } from "../types.js";

const TOAST_MS = 5000;

let toastTimer: number | undefined;

function setStatus(style: "good" | "warn" | "bad", text: string): void {
  part("status").className = style;
  setText(part("status"), text);
}

/** The controls that need the relay are in fieldsets, and work only while the page is live. */
function setPage(state: "" | "blank" | "stale"): void {
  document.body.className = state;
  for (const controls of document.querySelectorAll("fieldset")) controls.disabled = state !== "";
}

export function showBlank(): void {
  setPage("blank");
}

export function showLive({ has_publisher, stalled_seconds }: World): void {
  if (!has_publisher) setStatus("warn", "No publisher");
  else if (stalled_seconds !== null) setStatus("bad", "Stalled");
  else setStatus("good", "Live");
  const stall = (seconds: number) =>
    `The game server has sent no tick for ${duration(seconds)}, so nothing moves for its players.`;
  say(part("stalled"), maybe(stalled_seconds, stall));
  part("notice").hidden = true;
  setPage("");
}

/** What was last shown stays, dimmed, behind a notice. */
function showNotice(title: string, text: string): void {
  setText(part("notice-title"), title);
  setText(part("notice-text"), text);
  part("notice").hidden = false;
  if (document.body.className === "") setPage("stale");
}

export function showNoWorlds(): void {
  setStatus("good", "Connected");
  showNotice(
    "No world is open",
    "One will appear here as soon as a game server publishes it. To see an example, run “viewcast demo”.",
  );
}

export function showDrained(): void {
  setStatus("warn", "Drained");
  showNotice(
    "This relay is drained",
    "It has sent its publishers and clients elsewhere, and takes none until it is restarted.",
  );
}

export function showFailure(error: unknown, world: string | undefined): void {
  const code = error instanceof Refusal ? error.code : undefined;
  if (!(error instanceof Refusal)) {
    setStatus("bad", "Disconnected");
    showNotice("The relay does not answer", "Trying again every second.");
  } else if (code === "failed_precondition") {
    showDrained();
  } else if (code === "not_found") {
    setStatus("warn", "World closed");
    showNotice(
      `The world “${world ?? ""}” is not open`,
      "It will show here if a game server opens it.",
    );
  } else {
    setStatus("bad", "Refused");
    showNotice("The relay refused", error.message);
  }
}

export function wantsCredential(error: unknown): error is Refusal {
  if (!(error instanceof Refusal)) return false;
  return (
    error.code === "unauthenticated" || (error.code === "permission_denied" && hasCredential())
  );
}

export function askForCredential(): Promise<void> {
  const [dialog, input] = [byId("login", HTMLDialogElement), byId("credential", HTMLInputElement)];
  setStatus("warn", "Locked");
  const hint = hasCredential()
    ? "That is not its admin credential."
    : "It is kept until this tab closes.";
  setText(part("login-text"), hint);
  part("login-form").onsubmit = (event) => {
    event.preventDefault();
    setCredential(input.value.trim());
    input.value = "";
    dialog.close();
  };
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve()));
}

/** Says how something that the person did has failed. */
export function toast(error: unknown): void {
  say(part("toast"), error instanceof Refusal ? error.message : "The relay did not answer.");
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => say(part("toast"), undefined), TOAST_MS);
}
