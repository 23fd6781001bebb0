// One snapshot of a scene on a canvas.
import { PALETTE } from "./chart.js";
import { colour } from "./dom.js";
import { alive } from "./scene.js";

const MARGIN = 34;
const LABELS = 30;

// Returns the drawn vertices with their places, and the counts of added and removed edges.
export function draw(canvas, scene, { snapshot, parent, directed, values, groups, focus, route }) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const place = (vertex) => ({ x: MARGIN + vertex.x * (width - 2 * MARGIN), y: MARGIN + vertex.y * (height - 2 * MARGIN) });

  const sets = { edge: [], removed: [], added: [], route: [] };
  const degrees = new Map();
  for (const edge of scene.edges) {
    const [now, before] = [alive(edge, snapshot), parent ? alive(edge, parent) : null];
    if (now || before) sets[!now ? "removed" : before === false ? "added" : "edge"].push(edge);
    if (now) for (const { id } of [edge.from, edge.to]) degrees.set(id, (degrees.get(id) ?? 0) + 1);
  }
  const stops = route.map((id) => scene.vertices.get(id));
  sets.route = stops.slice(1).map((to, at) => ({ from: stops[at], to })).filter(({ from, to }) => from && to);
  for (const [kind, edges] of Object.entries(sets)) strokeEdges(pen, edges.map((edge) => [place(edge.from), place(edge.to)]), kind, directed);

  const sizes = values && !groups ? values : degrees;
  const largest = Math.max(...sizes.values(), 1e-300);
  const dots = [...scene.vertices.values()].filter((vertex) => alive(vertex, snapshot)).map((vertex) => {
    const share = Math.sqrt(Math.max(sizes.get(vertex.id) ?? 0, 0) / largest);
    const value = values?.get(vertex.id);
    const paint = groups && values ? groupColour(value) : values ? `hsl(${220 + 150 * share} 68% 58%)` : colour("accent");
    return { id: vertex.id, ...place(vertex), radius: 3.5 + 10 * share, paint, value, marked: vertex.id === focus || route.includes(vertex.id) };
  });
  dots.sort((a, b) => b.marked - a.marked || b.radius - a.radius);
  for (const dot of dots.toReversed()) {
    Object.assign(pen, { fillStyle: dot.paint, strokeStyle: colour(dot.marked ? "route" : "card"), lineWidth: dot.marked ? 3 : 1.5 });
    pen.beginPath();
    pen.arc(dot.x, dot.y, dot.radius, 0, 7);
    pen.fill();
    pen.stroke();
  }
  label(pen, dots);
  return { dots, added: sets.added.length, removed: sets.removed.length };
}

function groupColour(label) {
  const hash = typeof label === "number" ? Math.abs(label) : [...String(label)].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 0);
  return PALETTE[hash % PALETTE.length];
}

function strokeEdges(pen, lines, kind, directed) {
  pen.save();
  const globalAlpha = Math.max(0.16, Math.min(1, (kind === "edge" ? 11 : 8) / Math.sqrt(lines.length + 1)));
  Object.assign(pen, { strokeStyle: colour(kind), lineWidth: { edge: 1, route: 3.5 }[kind] ?? 1.6, globalAlpha });
  pen.setLineDash(kind === "removed" ? [5, 4] : []);
  for (const [a, b] of lines) {
    pen.beginPath();
    pen.moveTo(a.x, a.y);
    pen.lineTo(b.x, b.y);
    if (a.x === b.x && a.y === b.y) pen.arc(a.x + 8, a.y - 8, 8, 2.4, 8.7);
    else if (directed && lines.length < 200) {
      const [angle, x, y] = [Math.atan2(b.y - a.y, b.x - a.x), a.x + 0.62 * (b.x - a.x), a.y + 0.62 * (b.y - a.y)];
      for (const turn of [-0.45, 0.45]) {
        pen.moveTo(x, y);
        pen.lineTo(x - 8 * Math.cos(angle + turn), y - 8 * Math.sin(angle + turn));
      }
    }
    pen.stroke();
  }
  pen.restore();
}

// The largest vertices get names, as long as these do not collide.
function label(pen, dots) {
  Object.assign(pen, { font: "12px system-ui, sans-serif", textAlign: "center", fillStyle: colour("text"), strokeStyle: colour("card"), lineWidth: 3, lineJoin: "round" });
  const taken = [];
  for (const dot of dots.slice(0, LABELS)) {
    const text = dot.id.length > 24 ? `${dot.id.slice(0, 23)}…` : dot.id;
    const box = { x: dot.x, y: dot.y - dot.radius - 5, half: pen.measureText(text).width / 2 + 2 };
    if (taken.some((other) => Math.abs(other.x - box.x) < other.half + box.half && Math.abs(other.y - box.y) < 14)) continue;
    taken.push(box);
    pen.strokeText(text, box.x, box.y);
    pen.fillText(text, box.x, box.y);
  }
}
