// The world's ranges and budgets, which change as they are edited.

import { byId, create, part, type Row, Rows, setText } from "../dom.js";
import { className } from "../format.js";
import { SHAPES } from "../map/picture.js";
import type { Class, World, WorldPatch } from "../types.js";

type Item = Class & { world: string; index: number };

const LEAST_SLIDER_END = 100;

/** Returns a function that shows the relay's value, except while a person is changing it. */
function bind(
  input: HTMLInputElement,
  onChange: (value: number) => Promise<void>,
): (value: string) => void {
  let [isEdited, pending] = [false, 0];
  input.oninput = () => (isEdited = true);
  input.onblur = () => (isEdited = false);
  input.onchange = async () => {
    // Text that is no number would otherwise read as an empty field, which lifts the limit.
    if (!input.reportValidity()) return;
    [isEdited, pending] = [false, pending + 1];
    await onChange(Number(input.value));
    pending--;
  };
  return (value) => {
    if (!isEdited && pending === 0 && input.value !== value) input.value = value;
  };
}

function field(settings: Record<string, string | boolean>): HTMLInputElement {
  return Object.assign(create("input"), { type: "number", min: "0" }, settings);
}

function limit(value: number): string {
  return value === 0 ? "" : String(value);
}

export function budgetsPanel(retune: (patch: WorldPatch) => Promise<void>): (world: World) => void {
  const make = ({ id }: Item): Row<Item> => {
    const [shape, name] = [create("i", "shape"), create("bdi")];
    const range = field({ step: "any", required: true });
    const budget = field({ placeholder: "no limit" });
    const slider = field({ type: "range", min: "1", max: String(LEAST_SLIDER_END) });
    const setBudget = (budget: number) => retune({ classes: [{ id, budget }] });
    const showRange = bind(range, (range) => retune({ classes: [{ id, range }] }));
    const [showBudget, showSlider] = [bind(budget, setBudget), bind(slider, setBudget)];
    const update = (item: Item): void => {
      const label = className(item);
      setText(shape, SHAPES[item.index % SHAPES.length] ?? "");
      setText(name, label);
      name.title = label;
      range.ariaLabel = `Range of ${label}`;
      budget.ariaLabel = slider.ariaLabel = `Budget of ${label}`;
      range.disabled = budget.disabled = slider.hidden = item.everywhere;
      if (item.budget > Number(slider.max)) slider.max = String(2 * item.budget);
      showRange(item.everywhere ? "" : String(item.range));
      showBudget(limit(item.budget));
      showSlider(limit(item.budget) || slider.max);
    };
    return {
      element: create("div", "tuning", create("span", "", shape, name), range, budget, slider),
      update,
    };
  };
  const rows = new Rows(part("classes"), ({ world, id }: Item) => `${world}/${id}`, make);
  const showBytes = bind(byId("byte-budget", HTMLInputElement), (bytes_per_second) =>
    retune({ policy: { bytes_per_second } }),
  );
  return ({ name, classes, policy }) => {
    rows.show(classes.map((each, index) => ({ ...each, world: name, index })));
    showBytes(limit(policy.bytes_per_second));
  };
}
