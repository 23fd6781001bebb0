// Places for vertices, by springs (Fruchterman and Reingold). It is computed once, from the edges
// of all snapshots, so nothing moves as time does.

const ROUNDS = 160;

// `links` are pairs of indexes. Returns {x, y} in the unit square.
export function layout(size, links) {
  const points = Array.from({ length: size }, (_, at) => {
    const radius = Math.sqrt(at + 1);
    return { x: radius * Math.cos(at * 2.39996), y: radius * Math.sin(at * 2.39996), dx: 0, dy: 0, degree: 0 };
  });
  const pairs = [...new Set(links.filter(([a, b]) => a !== b).map(([a, b]) => Math.min(a, b) * size + Math.max(a, b)))];
  const springs = pairs.map((pair) => [points[Math.floor(pair / size)], points[pair % size]]);
  for (const point of springs.flat()) point.degree++;
  for (let round = 0; round < ROUNDS; round++) {
    for (const point of points) Object.assign(point, { dx: -0.35 * point.x, dy: -0.35 * point.y });
    for (let a = 0; a < size; a++) for (let b = 0; b < a; b++) push(points[a], points[b], 0);
    for (const [a, b] of springs) push(a, b, 1.2 / Math.min(a.degree, b.degree));
    const reach = 0.05 + (Math.sqrt(size) / 6) * (1 - round / ROUNDS) ** 2;
    for (const point of points) {
      const scale = Math.min(0.3, reach / Math.hypot(point.dx, point.dy, 1e-9));
      point.x += point.dx * scale;
      point.y += point.dy * scale;
    }
  }
  const [x, y] = ["x", "y"].map((axis) => scaler(points.map((point) => point[axis])));
  return points.map((point) => ({ x: x(point.x), y: y(point.y) }));
}

// Apart if `stiffness` is 0, else together.
function push(a, b, stiffness) {
  const x = a.x - b.x;
  const y = a.y - b.y;
  const force = stiffness ? -stiffness * Math.sqrt(x * x + y * y) : 1 / (x * x + y * y + 0.01);
  a.dx += x * force;
  a.dy += y * force;
  b.dx -= x * force;
  b.dy -= y * force;
}

// Half by distance and half by rank, so that a crowded centre opens up.
function scaler(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const span = sorted.at(-1) - sorted[0];
  return (value) => (span ? ((value - sorted[0]) / span + sorted.indexOf(value) / (sorted.length - 1)) / 2 : 0.5);
}
