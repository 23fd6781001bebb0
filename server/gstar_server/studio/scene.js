// The part of a graph that is drawn, for all snapshots at once, so that the slider needs no request.
import { graphPath, post, records } from "./api.js";
import { count } from "./dom.js";
import { layout } from "./layout.js";

const WHOLE_VERTICES = 300;
const WHOLE_EDGES = 4000;
const SHOWN = 120;
const MOST_VERSIONS = 200_000;

export const algorithm = (graph, name, options, signal) => post(`${graphPath(graph)}/algorithms/${name}`, options, signal);

function ask(graph, views, question, reduction, signal) {
  const step = ([name, values = {}]) => ({ name, arguments: values });
  return post("/ask", { graph, views: views.map(step), question: step(question), reduction: step(reduction) }, signal).then(records);
}

// The vertices to draw (null for all), and words that say which they are.
async function choose(graph, snapshots, around, signal) {
  const most = (column) => snapshots.reduce((high, one) => Math.max(high, one[column]), 0);
  const spaced = (steps) => [...new Set(Array.from({ length: steps }, (_, at) => snapshots[Math.ceil(((at + 1) * snapshots.length) / steps) - 1].snapshot))];
  const sample = spaced(most("edges") > 1e6 ? 1 : 8);
  if (around) {
    const near = await ask(graph, [], ["neighbours", { vertex: around.vertex, snapshot: [...sample, around.snapshot].join(), direction: "both" }], ["rows"], signal);
    const ids = leaders(near, (row) => row.weight + (row.snapshot === around.snapshot) * 1e12);
    return { ids: [around.vertex, ...ids], words: `${around.vertex} and ${ids.length < SHOWN ? "its" : `${SHOWN} of its`} neighbours` };
  }
  const versions = snapshots.reduce((sum, one) => sum + one.edges, 0);
  if (most("vertices") <= WHOLE_VERTICES && most("edges") <= WHOLE_EDGES && versions <= MOST_VERSIONS) return { ids: null, words: "the whole graph" };
  const top = await ask(graph, [["select", { snapshots: sample }]], ["degrees"], ["top", { k: SHOWN }], signal);
  const ids = leaders(top, (row) => SHOWN + 1 - row.rank);
  return { ids, words: `the ${count(ids.length)} best-connected vertices, and the edges among them` };
}

function leaders(rows, points) {
  const totals = new Map();
  for (const row of rows) totals.set(String(row.vertex), (totals.get(String(row.vertex)) ?? 0) + points(row));
  return [...totals].sort((a, b) => b[1] - a[1]).slice(0, SHOWN).map(([id]) => id);
}

export async function loadScene(graph, snapshots, around, extra, signal) {
  const { ids, words } = await choose(graph, snapshots, around, signal);
  const views = ids ? [["subgraph", { vertices: [...ids, ...extra] }]] : [];
  const [vertexRows, edgeRows] = await Promise.all(["vertices", "edges"].map((kind) => ask(graph, views, [kind], ["changes"], signal)));
  const vertices = new Map();
  for (const { vertex, first, last } of vertexRows) {
    const id = String(vertex);
    if (!vertices.has(id)) vertices.set(id, { id, index: vertices.size, lives: [] });
    vertices.get(id).lives.push([first, last]);
  }
  const edges = new Map();
  for (const { src, dst, first, last } of edgeRows) {
    const [from, to] = [vertices.get(String(src)), vertices.get(String(dst))];
    const key = from.index * vertices.size + to.index;
    if (!edges.has(key)) edges.set(key, { from, to, lives: [] });
    edges.get(key).lives.push([first, last]);
  }
  const places = layout(vertices.size, [...edges.values()].map(({ from, to }) => [from.index, to.index]));
  for (const vertex of vertices.values()) Object.assign(vertex, places[vertex.index]);
  return { vertices, edges: [...edges.values()], words };
}

export const alive = (item, snapshot) => item.lives.some(([first, last]) => first <= snapshot && snapshot <= last);

// An algorithm's values for the drawn vertices: snapshot -> id -> value.
export async function loadValues(graph, name, scene, signal) {
  const { rows } = await algorithm(graph, name, { trajectory: [...scene.vertices.keys()] }, signal);
  const values = new Map();
  for (const [snapshot, vertex, value] of rows) {
    if (!values.has(snapshot)) values.set(snapshot, new Map());
    values.get(snapshot).set(String(vertex), value);
  }
  return values;
}
