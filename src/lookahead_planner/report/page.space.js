// The robot in space: convex solids, seen without perspective and painted from back to front.
const SIDE = 340, ROUND = 12;
const add = (a, b) => a.map((x, i) => x + b[i]);
const times = (a, k) => a.map((x) => x * k);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const known = (numbers) => !numbers.includes(null);

// pose: a position and a quaternion.
function place(pose, point) {
  const axis = pose.slice(3, 6), twice = times(cross(axis, point), 2);
  return add(add(point, times(twice, pose[6])), add(cross(axis, twice), pose));
}

// The faces of a prism of unit size, each anticlockwise from outside.
function prism(sides, radius) {
  const ring = (z) => [...Array(sides).keys()].map((k) => (2 * Math.PI * (k + 0.5)) / sides)
    .map((angle) => [radius * Math.cos(angle), radius * Math.sin(angle), z]);
  const low = ring(-0.5), high = ring(0.5), next = (k) => (k + 1) % sides;
  return [high, [...low].reverse(), ...low.map((_, k) => [low[k], low[next(k)], high[next(k)], high[k]])];
}
const FACES = { box: prism(4, Math.SQRT1_2), cylinder: prism(ROUND, 0.5) };
const faces = (solid) => FACES[solid.kind].map((face) => face.map((p) => place(solid.pose, p.map((x, i) => x * solid.size[i]))));

// A sphere round all that the robot reaches, and its goals.
function reach({ links, tip, goal }) {
  const step = Math.ceil(tip.length / 100), some = (rows) => rows.filter((row, k) => k % step === 0 && known(row));
  const corners = (solid) => (solid.kind === "sphere" ? [solid.pose.slice(0, 3)] : faces(solid).slice(0, 2).flat());
  const points = [[0, 0, 0], ...some(tip), ...some(goal)].slice(tip.some(known) ? 1 : 0);
  for (const { solids, poses } of links)
    for (const corner of solids.flatMap(corners)) points.push(...some(poses).map((pose) => place(pose, corner)));
  const end = (pick) => points.reduce((a, b) => a.map((x, i) => pick(x, b[i])));
  const centre = times(add(end(Math.min), end(Math.max)), 0.5);
  return { centre, radius: points.reduce((most, p) => Math.max(most, Math.hypot(...add(p, times(centre, -1)))), 0.01) };
}

// Gives a point's place on the canvas, and how near it is to the eye.
function camera() {
  const { centre, radius } = (bag.reach ||= reach(bag.frames)), { yaw, pitch } = view;
  const right = [Math.cos(yaw), Math.sin(yaw), 0];
  const eye = [Math.sin(yaw) * Math.cos(pitch), -Math.cos(yaw) * Math.cos(pitch), Math.sin(pitch)];
  const up = cross(eye, right), scale = (view.zoom * 0.43 * SIDE) / radius, back = times(centre, -1);
  const see = (point) => {
    const p = add(point, back);
    return [SIDE / 2 + scale * dot(p, right), SIDE / 2 - scale * dot(p, up), scale * dot(p, eye)];
  };
  return { see, scale };
}

// Each is a depth, and a function that paints one face or one ball.
function patches(pen, { see, scale }, solid, pose, [hue, saturation, opacity]) {
  const at = (point) => see(pose ? place(pose, point) : point);
  const shade = (light) => `hsl(${hue} ${saturation}% ${38 + 30 * light}% / ${opacity})`;
  if (solid.kind === "sphere") {
    const [x, y, depth] = at(solid.pose.slice(0, 3)), radius = (scale * solid.size[0]) / 2;
    return [[depth, () => {
      const gleam = pen.createRadialGradient(x - radius / 3, y - radius / 3, 0, x, y, radius);
      gleam.addColorStop(0, shade(0.9)), gleam.addColorStop(1, shade(0.2)), disc(pen, gleam, x, y, radius);
    }]];
  }
  return (solid.faces ||= faces(solid)).flatMap((face) => {
    const corners = face.map(at), [a, b, c] = corners, from = times(a, -1);
    const normal = cross(add(c, from), add(b, from));
    if (normal[2] <= 0) return [];
    return [[corners.reduce((sum, corner) => sum + corner[2], 0) / corners.length, () => {
      stroke(pen, shade(0), 0.5, ...corners, a);
      pen.fillStyle = shade(Math.max(0, dot(normal, [-0.3, -0.6, 0.74])) / Math.hypot(...normal));
      pen.fill();
    }]];
  });
}

function drawSpace(pen, frame) {
  const { links, obstacles, tip, goal } = bag.frames, lens = camera();
  const path = (points) => points.filter(known).map(lens.see);
  const there = obstacles.filter(({ frames }) => frames[0] <= frame && frame < frames[1]);
  const robot = links.flatMap(({ solids, poses }, k) =>
    known(poses[frame]) ? solids.flatMap((solid) => patches(pen, lens, solid, poses[frame], [212, k % 2 ? 60 : 22, 1])) : []);
  // Obstacles are seen through, so that they hide nothing of the robot.
  [...robot, ...there.flatMap((solid) => patches(pen, lens, solid, null, [35, 18, 0.3]))]
    .sort((a, b) => a[0] - b[0]).forEach(([, paint]) => paint());
  stroke(pen, "#8e4bb544", 1, ...path(tip));
  stroke(pen, "#8e4bb5", 2, ...path(tip.slice(0, frame + 1)));
  stroke(pen, ORANGE, 3, ...path(planNow()?.tip || []));
  for (const [x, y] of path([goal[frame]])) disc(pen, "#fff", x, y, 6), disc(pen, GREEN, x, y, 4.5);
  const words = [["#8e4bb5", "━ path"], [ORANGE, "━ plan"], [GREEN, "● goal"], [GREY, "Drag to turn"]];
  words.forEach(([color, word], k) => (pen.fillStyle = color, pen.fillText(word, 10 + 72 * k, SIDE + 10)));
}

$("scene").onpointerdown = (event) => $("scene").setPointerCapture(event.pointerId);
$("scene").onpointerup = remember;
$("scene").onpointermove = (event) => {
  if (!(event.buttons && bag.frames.links)) return;
  view.yaw -= event.movementX / 100;
  view.pitch = Math.max(-1.57, Math.min(1.57, view.pitch + event.movementY / 100));
  drawScene();
};
$("scene").addEventListener("wheel", (event) => {
  if (!bag.frames.links) return;
  event.preventDefault();
  view.zoom = Math.max(0.2, Math.min(10, view.zoom * Math.exp(-event.deltaY / 800)));
  drawScene();
}, { passive: false });
