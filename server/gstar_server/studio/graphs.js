// The list of graphs, one graph over time, and loading a file.
import { get, graphPath, records, upload } from "./api.js";
import { chart } from "./chart.js";
import { bytes, card, count, el, empty, field, fill, form, later, select, table } from "./dom.js";

const OPTIONS = { every: "1w", window: "30d", columns: "src,dst,time" };
const RARE = { src: "", dst: "", weight: "", time: "", time_unit: "s", time_format: "%d/%m/%Y", tz: "UTC", skip_rows: "0", decimal: ".", encoding: "utf-8" };

export default async function graphs({ graph, signal, link }) {
  const all = records(await get("/info", signal));
  const rows = all.map((one) => [el("a", { href: link("graphs", one.graph) }, one.graph), one.directed ? "yes" : "no", one.snapshots, one.vertices, one.edges, one.bytes]);
  const list = table({ columns: ["graph", "directed", "snapshots", "vertices", "edges", "bytes"], rows }, "No graphs yet. Load a file to start.");
  const chosen = all.find((one) => one.graph === graph?.name);
  return el(".halves", el(".stack", card("Graphs", list), loader(link)), chosen && card(chosen.graph, later(() => overview(chosen, signal, link))));
}

async function overview(info, signal, link) {
  const snapshots = records(await get(`${graphPath(info.graph)}/snapshots?details=true`, signal)).filter((one) => !one.scenario);
  if (!snapshots.length) return empty("This graph has no snapshots yet.");
  const figures = {
    snapshots: count(info.snapshots),
    stored: bytes(info.bytes),
    "as separate copies, about": bytes(info.separate_bytes),
    "smaller by sharing": `${(info.separate_bytes / info.bytes).toFixed(1)}×`,
  };
  const dated = snapshots.every((one) => typeof one.start === "string");
  const x = snapshots.map((one) => (dated ? one.start : one.snapshot));
  return [
    el(".figures", Object.entries(figures).map(([name, value]) => el("", el("b", value), name))),
    chart(["edges", "vertices"].map((name) => ({ name, x, y: snapshots.map((one) => one[name]) })), { xTitle: dated ? "" : "snapshot" }),
    el("p", el("a", { href: link("explore") }, "Watch it change"), " or ", el("a", { href: link("query") }, "query it"), "."),
  ];
}

function loader(link) {
  const name = el("input", { required: true });
  const files = el("input", { type: "file", multiple: true, required: true, onchange: () => (name.value ||= files.files[0]?.name.split(".")[0] ?? "") });
  const inputs = Object.fromEntries(Object.entries({ ...OPTIONS, ...RARE }).map(([key, hint]) => [key, el("input", { size: 8, placeholder: hint && `e.g. ${hint}` })]));
  inputs.directed = select(["", "true", "false"]);
  inputs.combine = select(["", "last", "sum", "min", "max", "count"]);
  inputs.skip_bad_rows = select(["", "true"]);
  const outcome = el("");

  function send(dryRun) {
    const given = Object.entries(inputs).map(([key, input]) => [key, input.value.trim()]).filter(([, value]) => value);
    const bar = el("progress", { ariaLabel: "Upload" });
    const path = `${graphPath(name.value.trim())}/load?${new URLSearchParams([...given, ["dry_run", dryRun]])}`;
    const advance = (share) => (share < 1 ? (bar.value = share) : bar.removeAttribute("value"));
    fill(outcome, async () => {
      const answer = await upload(path, files.files, advance);
      if (dryRun) return preview(answer, () => send(false));
      location.hash = `${link("graphs", answer.graph)}&loaded=${answer.last_snapshot}-${answer.rows}`;
    }, dryRun ? "Reading…" : "Loading…");
    outcome.append(bar);
  }

  const fields = (keys) => keys.map((key) => field(key, inputs[key]));
  const rare = el("details", el("summary.note", "More options"), el(".row", fields(["combine", "skip_bad_rows", ...Object.keys(RARE)])));
  const entry = form(() => send(true), el("", el(".row", field("file", files), field("graph name", name)), el(".row", fields([...Object.keys(OPTIONS), "directed"])), rare, el(".row", el("button", "Preview"))));
  entry.className = "";
  entry.addEventListener("input", () => outcome.replaceChildren());
  return card("Load a file", entry, outcome);
}

function preview({ report, rows, snapshots }, load) {
  const roles = Object.entries(report.columns).map(([role, column]) => `${role} = ${column}`).join(", ");
  const size = `the last has ${count(report.vertices)} vertices and ${count(report.edges)} edges`;
  return [
    el("p", `${count(report.rows)} rows (${roles}) make ${count(snapshots.rows.length)} ${report.directed ? "directed" : "undirected"} snapshots; ${size}.`),
    ...report.notes.map((note) => el("p.note", note)),
    table({ ...rows, rows: rows.rows.slice(0, 5) }),
    el(".row", el("button.main", { onclick: load }, "Load")),
  ];
}
