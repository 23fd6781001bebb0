// Elements. Data only ever becomes text nodes, never markup.

export function el(spec, ...children) {
  const [name, ...classes] = spec.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes);
  for (const child of children.flat()) {
    if (child?.constructor === Object) configure(element, child);
    else if (child !== null && child !== undefined && child !== false) element.append(child);
  }
  return element;
}

// Handlers become listeners: as a property such as `onkeydown`, one that returns false would cancel its event.
function configure(element, properties) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element[name] = value;
  }
}

export const card = (title, ...children) => el("section.card", el("h2", title), ...children);
export const empty = (...children) => el("p.empty", ...children);
export const problem = (error) => el(`${error.place?.line ? "pre" : "p"}.error`, { role: "alert" }, error.message);
export const field = (label, control) => el("label.grow", label, control);
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
export const count = (value) => value.toLocaleString("en");

export function select(options, value, onchange) {
  const items = options.map((option) => el("option", { value: option, selected: option === value }, option));
  return el("select", { onchange: (event) => onchange?.(event.target.value) }, items);
}

export function form(onsubmit, ...children) {
  const submit = (event) => {
    event.preventDefault();
    onsubmit();
  };
  return el("form.row", { onsubmit: submit }, ...children);
}

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(Math.max(size, 1)) / 3), 4);
  return `${(size / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const moment = (value) => String(value).replace(/^(\d{4}-\d\d-\d\d)T00:00:00(Z|[-+]\d\d:\d\d)$/, "$1");

export function shown(value, column = "") {
  if (value === null) return "";
  if (typeof value === "object") return JSON.stringify(value);
  if (typeof value !== "number") return ["start", "end", "time"].includes(column) ? moment(value) : String(value);
  if (column.endsWith("bytes")) return bytes(value);
  return Number.isInteger(value) ? String(value) : String(Number(value.toPrecision(6)));
}

export function table({ columns, rows }, nothing = "No rows.") {
  if (!rows.length) return empty(nothing);
  const kinds = columns.map((_, at) => (rows.some((row) => typeof row[at] === "number") ? ".number" : ""));
  const cell = (value, at) => el(`td${kinds[at]}`, value instanceof Node ? value : shown(value, columns[at]));
  const head = el("tr", columns.map((name, at) => el(`th${kinds[at]}`, { scope: "col" }, name)));
  return el(".scroll", { tabIndex: 0 }, el("table", el("thead", head), el("tbody", rows.map((row) => el("tr", row.map(cell))))));
}

// Shows that work is under way, then its outcome or its error. Only the latest call counts.
export async function fill(target, work, waiting = "Loading…") {
  const turn = (target.turn = {});
  if (waiting) target.replaceChildren(el("p.empty.loading", { role: "status" }, waiting));
  const outcome = await work().catch((error) => (error.name === "AbortError" ? [] : problem(error)));
  if (target.turn === turn) target.replaceChildren(...[outcome].flat().filter(Boolean));
}

export function later(work) {
  const target = el("");
  fill(target, work);
  return target;
}
