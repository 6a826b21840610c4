// The list of viewers to pick from.

import { create, part, type Row, Rows, say, setText } from "../dom.js";
import { count } from "../format.js";
import type { Overview } from "../poll.js";
import type { Id, Viewer } from "../types.js";

type Item = Viewer & { isPicked: boolean; takesTab: boolean };

function condition({ declared, connection }: Viewer): [style: string, text: string] {
  if (!connection) return ["off", "not connected"];
  if (!declared) return ["warn", "not declared"];
  return connection.keeping_up
    ? ["good", `sees ${count(connection.entities)}`]
    : ["warn", "falling behind"];
}

export function viewerList(
  onPick: (id: Id) => void,
): (overview: Overview | undefined, picked?: Id) => void {
  const make = ({ id }: Item): Row<Item> => {
    const state = create("span");
    const element = create("button", "", create("i", "swatch"), create("b", "", id), " ", state);
    element.onclick = () => onPick(id);
    element.title = `Viewer ${id}`;
    let wasPicked = false;
    const update = (viewer: Item): void => {
      const [style, text] = condition(viewer);
      element.className = style;
      element.ariaPressed = String(viewer.isPicked);
      element.tabIndex = viewer.takesTab ? 0 : -1;
      setText(state, text);
      if (viewer.isPicked && !wasPicked)
        queueMicrotask(() => element.scrollIntoView({ block: "nearest" }));
      wasPicked = viewer.isPicked;
    };
    return { element, update };
  };
  const rows = new Rows(part("viewers"), (viewer) => viewer.id, make);

  // One stop for the tab key, and arrows within it.
  part("viewers").onkeydown = (event) => {
    if (!(event.target instanceof Element) || !/^Arrow(Up|Down)$/.test(event.key)) return;
    event.preventDefault();
    const next =
      event.target[event.key === "ArrowUp" ? "previousElementSibling" : "nextElementSibling"];
    if (next instanceof HTMLElement) next.focus();
  };

  return (overview, picked) => {
    const viewers = overview?.viewers ?? [];
    const stop = viewers.find(({ id }) => id === picked) ?? viewers[0];
    rows.show(
      viewers.map((each) => ({ ...each, isPicked: each.id === picked, takesTab: each === stop })),
    );
    const world = overview?.world;
    setText(part("viewer-count"), world ? `${count(world.connections)} connected` : "");
    const more = (world?.viewers ?? 0) - viewers.length;
    const empty = world && viewers.length === 0 ? "The game has declared no viewers." : undefined;
    say(part("viewers-note"), more > 0 ? `${count(more)} more: search for them by id.` : empty);
  };
}
