// Segments, workers, running queries, and moves.
import { get, graphPath, only, post, records, send } from "./api.js";
import { bytes, card, el, empty, fill, later, table } from "./dom.js";

const REFRESH_MS = 1500;

function live(work, signal) {
  const target = el("");
  const refresh = async (waiting) => {
    if (!target.contains(document.activeElement)) await fill(target, work, waiting);
    if (!signal.aborted) setTimeout(refresh, REFRESH_MS, null);
  };
  refresh();
  return target;
}

async function running(signal) {
  const jobs = (await get("/jobs", signal)).jobs.filter((job) => ["waiting", "running"].includes(job.state) && !job.query.startsWith("/"));
  const cancel = (job) => el("button", { onclick: ({ target }) => send("DELETE", `/jobs/${job.id}`).finally(() => target.blur()) }, "Cancel");
  const rows = jobs.map((job) => [job.query.slice(0, 60), job.state, job.total ? `${job.done} of ${job.total}` : "", job.supersteps, job.seconds, cancel(job)]);
  return table({ columns: ["query", "state", "snapshots", "supersteps", "seconds", ""], rows }, "No query is running.");
}

async function placement(graph, signal) {
  const copies = records(await get("/cluster/placement", signal)).filter((one) => one.graph === graph);
  const sorted = copies.sort((a, b) => a.worker - b.worker || a.replica - b.replica);
  const places = Map.groupBy(sorted, (one) => `Worker ${one.worker}, replica ${one.replica} (${one.layout})`);
  const chip = (one) => el("code", { title: bytes(one.bytes) }, `${one.tag} part ${one.part}`);
  return copies.length ? [...places].flatMap(([title, own]) => [el("span.note", title), el(".chips", { tabIndex: 0 }, own.map(chip))]) : empty("No segments yet.");
}

function moves(signal, moved) {
  const target = el("");
  const ask = (dry) =>
    fill(target, async () => {
      const found = await post("/cluster/rebalance", { dry_run: dry }, signal);
      if (!dry) moved();
      const action = dry && found.rows.length ? el("button.main", { onclick: () => ask(false) }, "Apply") : el("button", { onclick: () => ask(true) }, "Look again");
      const listed = table(only(found, "graph", "group", "part", "replica", "source", "target", "bytes", "benefit"), "No move would speed up the usual queries.");
      return [listed, el(".row.middle", action, el("span.note", dry ? "Benefit is in expected seconds a query." : "These moves were made."))];
    });
  ask(true);
  return target;
}

export default async function storage({ graph, signal }) {
  const queries = card("Running queries", live(() => running(signal), signal));
  const spread = await get("/cluster/placement", signal).catch((error) => (error.code === "conflict" ? null : Promise.reject(error)));
  if (!spread) {
    const segments = later(async () => table(await get(`${graphPath(graph.name)}/segments`, signal), "No segments yet."));
    const alone = card("Cluster", empty("This store is on one machine. Serve it with --workers to spread it."));
    return el(".halves", card(`Segments of ${graph.name}`, segments), el(".stack", queries, alone));
  }
  const segments = later(() => placement(graph.name, signal));
  const workers = live(async () => table(await get("/cluster/workers", signal)), signal);
  const patterns = later(async () => table(await get("/cluster/patterns", signal), "No query has run yet."));
  const proposed = moves(signal, () => fill(segments, () => placement(graph.name, signal)));
  return el(
    ".halves",
    el(".stack", card("Workers", workers), card(`Segments of ${graph.name}`, segments)),
    el(".stack", queries, card("Query patterns", patterns), card("Proposed moves", proposed)),
  );
}
