// The animation: the robot in space, a grid, or a gauge for each joint.
const MOST_GAUGES = 24;

function drawGrid(pen, frame) {
  const { cells, columns } = bag.frames, rows = cells[frame].length / columns;
  const side = 320 / Math.max(rows, columns), third = side / 3;
  [...cells[frame]].forEach((digit, k) => {
    const x = 10 + (k % columns) * side, y = 10 + Math.floor(k / columns) * side;
    pen.fillStyle = digit & 4 ? "#bfe3cf" : "#f2f4f7";
    pen.fillRect(x + 0.5, y + 0.5, side - 1, side - 1);
    pen.fillStyle = digit & 1 ? BLUE : ORANGE;
    if (digit & 1) pen.fillRect(x + side / 8, y + side / 8, side * 0.75, side * 0.75);
    if (digit & 2) pen.fillRect(x + third, y, third, side), pen.fillRect(x, y + 2 * third, side, third);
  });
  [[BLUE, "■ block"], [GREEN, "■ target"], [ORANGE, "■ hand"]].forEach(([color, words], k) =>
    (pen.fillStyle = color, pen.fillText(words, 10 + 80 * k, 350)));
}

// A joint that turns freely is a rod, with 0 straight up. Any other is a mark on its range.
function drawJoint(pen, name, values, frame, top, height) {
  const value = values[frame], goals = bag.goal[":" + name], limits = jointOf(name);
  const goal = goals ? goals.y[lastBefore(goals.x, bag.frames.times[frame])] : null;
  pen.fillStyle = name === view.joint ? "#1c2430" : "#4d5868";
  pen.font = `${name === view.joint ? "bold " : ""}13px system-ui, sans-serif`;
  pen.textAlign = "left", pen.fillText(name, 12, top + 17, 240);
  pen.textAlign = "right", pen.fillText(value === null ? "none" : value.toFixed(3), 328, top + 17);
  if (limits.continuous) {
    const centre = [170, top + height / 2 + 4], reach = height / 2 - 22;
    const tip = (angle) => [centre[0] - reach * Math.sin(angle), centre[1] - reach * Math.cos(angle)];
    disc(pen, "#f2f4f7", ...centre, reach);
    if (goal !== null) stroke(pen, GREEN, 2, centre, tip(goal)), disc(pen, "#bfe3cf", ...tip(goal), reach / 8);
    if (value !== null) stroke(pen, BLUE, reach / 14, centre, tip(value)), disc(pen, BLUE, ...tip(value), reach / 12);
    return disc(pen, "#1c2430", ...centre, 4);
  }
  const known = values.filter((v) => v !== null), y = top + 32;
  const [low, high] = limits.position || [Math.min(...known), Math.max(...known)];
  const place = (v) => 20 + 300 * Math.min(1.03, Math.max(-0.03, high > low ? (v - low) / (high - low) : 0.5));
  stroke(pen, "#d8dde4", 6, [20, y], [320, y]);
  if (goal !== null) stroke(pen, GREEN, 3, [place(goal), y - 10], [place(goal), y + 10]);
  if (value !== null) disc(pen, BLUE, place(value), y, 6.5);
}

function drawScene() {
  const canvas = $("scene"), frame = frameNow(), names = bag.names.slice(0, MOST_GAUGES);
  const rods = names.filter((name) => jointOf(name).continuous).length;
  const heights = names.map((name) => (jointOf(name).continuous ? Math.max(110, 320 / rods - 20 * (names.length - 1)) : 48));
  const scale = Math.max(2, window.devicePixelRatio), pen = canvas.getContext("2d");
  canvas.width = 340 * scale;
  canvas.height = scale * (bag.frames.cells || bag.frames.links ? 362 : heights.reduce((a, b) => a + b, 6));
  pen.scale(scale, scale), pen.font = "13px system-ui, sans-serif";
  if (bag.frames.cells) return drawGrid(pen, frame);
  if (bag.frames.links) return drawSpace(pen, frame);
  let top = 0;
  names.forEach((name, k) => (drawJoint(pen, name, bag.frames.positions[k], frame, top, heights[k]), top += heights[k]));
}
