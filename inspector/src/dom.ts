// Small helpers for the page. All text goes in as text, never as markup.

export function byId<T extends HTMLElement>(id: string, kind: new () => T): T {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no ${kind.name} #${id}`);
  return element;
}

export function part(id: string): HTMLElement {
  return byId(id, HTMLElement);
}

export function create<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

export function button(text: string, onClick: () => void): HTMLButtonElement {
  return Object.assign(create("button", "", text), { type: "button", onclick: onClick });
}

/** Leaves unchanged text alone, so that it can be selected and is not announced again. */
export function setText(element: HTMLElement, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

/** Hides the element when there is no text. */
export function say(element: HTMLElement, text: string | undefined): void {
  element.hidden = !text;
  setText(element, text ?? "");
}

export interface Row<Item> {
  readonly element: HTMLElement;
  update(item: Item): void;
}

/** Children that last for as long as their keys do, and so keep focus and take clicks. */
export class Rows<Item> {
  #rows = new Map<string, Row<Item>>();

  constructor(
    private readonly parent: HTMLElement,
    private readonly keyOf: (item: Item) => string,
    private readonly make: (item: Item) => Row<Item>,
  ) {}

  show(items: readonly Item[]): void {
    const rows = new Map<string, Row<Item>>();
    for (const item of items) {
      const row = this.#rows.get(this.keyOf(item)) ?? this.make(item);
      row.update(item);
      rows.set(this.keyOf(item), row);
    }
    for (const [key, row] of this.#rows) if (!rows.has(key)) row.element.remove();
    let next = this.parent.firstChild;
    for (const { element } of rows.values()) {
      if (element === next) next = element.nextSibling;
      else this.parent.insertBefore(element, next);
    }
    this.#rows = rows;
  }
}

export type Fact = readonly [name: string, value: string | null | undefined];

/** Returns a function that fills a definition list with the facts that have a value. */
export function factList(list: HTMLElement): (facts: readonly Fact[]) => void {
  const rows = new Rows<Fact>(
    list,
    ([name]) => name,
    ([name]) => {
      const value = create("dd");
      const element = create("div", "", create("dt", "", name), value);
      return { element, update: ([, text]) => setText(value, text ?? "") };
    },
  );
  return (facts) => rows.show(facts.filter(([, value]) => value));
}

/** Returns a function that sets a select's options and its value. */
export function optionList(
  select: HTMLSelectElement,
  label: (value: string) => string,
): (values: readonly string[], chosen: string | undefined) => void {
  const make = (value: string): Row<string> => {
    const element = new Option("", value);
    return { element, update: () => setText(element, label(value)) };
  };
  const rows = new Rows(select, (value) => value, make);
  return (values, chosen) => {
    rows.show(chosen === undefined || values.includes(chosen) ? values : [...values, chosen]);
    if (select.value !== chosen) select.value = chosen ?? "";
  };
}
