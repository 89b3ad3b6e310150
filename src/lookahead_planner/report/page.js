"use strict";
// Tables by joint have a colon before each name, so that no name can be one of an object's own.
const bags = JSON.parse(document.getElementById("data").textContent);
const $ = (id) => document.getElementById(id);
const BLUE = "#1f62b8", ORANGE = "#e07b12", GREEN = "#16794c", RED = "#c22f2f", GREY = "#7b8594";
const PALETTE = [BLUE, ORANGE, GREEN, "#8e4bb5", "#0f9aa8", "#8c564b", "#d1509b", "#6b7a12"];
const CONFIG = { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]] };
const FONT = { family: "system-ui, sans-serif", size: 13, color: "#1c2430" };
const ROW = 135, TITLE = 30, MOST_GAUGES = 24;
let bag, joint, planTrace, cursorDue, playing;

// Plotly reads tags and templates in its labels.
const plain = (text) => text.replace(/[&<>%]/g, (c) => `&#${c.charCodeAt(0)};`);
const wrap = (angle) => angle - 2 * Math.PI * Math.round(angle / (2 * Math.PI));
const limitsOf = (name) => bag.limits[":" + name] || {};

function lastBefore(times, time) {
  let low = 0, high = times.length;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (times[middle] <= time + 1e-4) low = middle; else high = middle;
  }
  return low;
}

// An angle that wraps is drawn from -pi to pi, with no line across the jump.
function path(curve, wraps) {
  if (!wraps) return curve;
  const x = [], y = [];
  curve.y.forEach((value, k) => {
    const angle = value === null ? null : wrap(value);
    if (k && Math.abs(angle - y[y.length - 1]) > Math.PI) x.push(null), y.push(null);
    x.push(curve.x[k]), y.push(angle);
  });
  return { x, y };
}

const line = (curve, name, color, style = {}) =>
  curve && { ...curve, name: plain(name), mode: "lines", line: { color, width: 1.6, ...style } };
const held = (curve) => curve && { x: [...curve.x, bag.end], y: [...curve.y, curve.y.at(-1)] };
const level = (y, name) => line({ x: [0, bag.end], y: [y, y] }, name, RED, { dash: "dot", width: 1.2 });
const walls = (limits) => (limits || []).map((y) => level(y, "limit"));

// Long names give way to numbers, which count down the joints beside the charts.
function keyOf(names) {
  if (names.length < 2 || names.length > PALETTE.length) return "";
  const label = (name, k) => (names.join("").length < 60 ? plain(name) : k + 1);
  return "    " + names.map((name, k) => `<span style="color:${PALETTE[k]}">━ ${label(name, k)}</span>`).join("   ");
}

function planPath(plan) {
  const y = plan && plan.y[":" + joint];
  return y ? path({ x: plan.x, y }, limitsOf(joint).continuous) : { x: [], y: [] };
}

// Each is a title and its traces, for the joint that is chosen.
function timelineRows() {
  const key = ":" + joint, limits = limitsOf(joint), rows = [], name = plain(joint || "");
  const each = (names, table, style) => names.map((n, k) =>
    table[":" + n] && line(path(table[":" + n], table === bag.position && limitsOf(n).continuous), n, PALETTE[k % 8], style));
  if (bag.names.length > 1) rows.push(["All states" + keyOf(bag.names), each(bag.names, bag.position)]);
  if (bag.position[key]) {
    const all = bag.plans.map(planPath), joined = (axis) => all.flatMap((p) => [...p[axis], null]);
    const current = line({ x: [], y: [] }, "plan at the slider", ORANGE, { width: 3.5 });
    const legend = [[BLUE, "measured", true], [GREEN, "goal", bag.goal[key]], [ORANGE, "each plan", all.length]]
      .filter((entry) => entry[2]).map(([color, word]) => `<span style="color:${color}">━ ${word}</span>`);
    rows.push([`${bag.velocity[key] ? "Position of" : "State"} ${name}    ${legend.join("   ")}`, [
      ...walls(limits.position),
      { ...line({ x: joined("x"), y: joined("y") }, "plans", ORANGE, { width: 1 }), opacity: 0.45, hoverinfo: "skip" },
      bag.goal[key] && line(path(held(bag.goal[key]), limits.continuous), "goal", GREEN, { dash: "dash", shape: "hv" }),
      { ...current, meta: "plan" },
      line(path(bag.position[key], limits.continuous), joint, BLUE),
    ], 1.5]);
  }
  if (bag.velocity[key]) rows.push([`Velocity of ${name}`, [...walls(limits.velocity), line(bag.velocity[key], joint, BLUE)]]);
  const commanded = limits.command ? [joint] : bag.commandNames;
  const bounded = commanded.some((n) => limitsOf(n).command);
  rows.push([
    (commanded.length === 1 && bounded ? `Command for ${plain(commanded[0])}` : bag.frames.cells ? "Action: 0 to 3 go left, down, right and up; 4 to 7 carry a block" : "Commands") + (bounded ? ", and its limits" : "") + keyOf(commanded),
    [...commanded.flatMap((n) => walls(limitsOf(n).command)), ...each(commanded, bag.command, { shape: "hv" })],
  ]);
  if (!bag.frames.cells) rows.push(["Cost of each step", [line(bag.cost, "cost", BLUE)]]);
  if (bag.drift) rows.push(["Model error, averaged over a few steps; above the line is well off", [level(bag.wellOff, "well off"), line(bag.drift, "error", BLUE)]]);
  if (bag.decision) rows.push([
    `Decision time in ms${bag.deadline ? ", and the deadline" : "; there was no deadline"}`,
    [bag.deadline && level(bag.deadline, "deadline"), line(bag.decision, "ms", BLUE)], 1, "log",
  ]);
  return rows.map(([title, traces, ...rest]) => [title, traces.filter(Boolean), ...rest]).filter((row) => row[1].length);
}

function drawTimeline() {
  const rows = timelineRows(), traces = [];
  const height = rows.reduce((sum, row) => sum + ROW * (row[2] || 1), 0);
  const across = (x0, x1, style) => ({ xref: "x", yref: "paper", x0, x1, y0: 0, y1: 1, ...style });
  const layout = {
    font: FONT, height: height + 50, margin: { l: 56, r: 12, t: 4, b: 46 }, showlegend: false, annotations: [],
    hovermode: "closest", uirevision: bags.indexOf(bag), modebar: { orientation: "v" },
    xaxis: { title: { text: "seconds" }, anchor: "free", position: 0, range: [0, 1.02 * bag.end || 1], zeroline: false },
    shapes: [
      across(0, 0, { type: "line", line: { color: "#1c2430", width: 1 } }),
      ...bag.stale.map(([a, b]) => across(a, b, { type: "rect", fillcolor: RED, opacity: 0.15, line: { width: 0 }, label: { text: "stale", textposition: "bottom center" } })),
      ...bag.stops.map((t) => across(t, t, { type: "line", line: { color: RED, width: 2 }, label: { text: "stop", textposition: "end", textangle: 0, xanchor: "right", font: { color: RED } } })),
    ],
  };
  let top = height;
  rows.forEach(([text, own, size = 1, type = "linear"], k) => {
    const axis = k ? k + 1 : "", bottom = top - ROW * size;
    layout["yaxis" + axis] = {
      domain: [(bottom + 8) / height, (top - TITLE) / height], type, zeroline: false, uirevision: joint, gridcolor: "#e6e9ee",
      ...(type === "log" && { nticks: 4, minorloglabels: "complete", tickformat: "~g" }),
    };
    layout.annotations.push({
      text, xref: "paper", yref: "paper", x: 0, y: (top - TITLE) / height, xanchor: "left", yanchor: "bottom",
      showarrow: false, font: { size: 14 }, bgcolor: "#fff",
    });
    traces.push(...own.map((trace) => ({ ...trace, yaxis: "y" + axis })));
    top = bottom;
  });
  $("timeline").style.height = `${layout.height}px`;
  planTrace = traces.findIndex((trace) => trace.meta === "plan");
  Plotly.react("timeline", traces, layout, CONFIG);
  show();
}

function drawComparison(id, traces, xaxis, yaxis, missing) {
  if (!traces.length) return void ($(id).textContent = missing);
  $(id).style.height = "340px";
  const legend = { orientation: "h", y: 1, yanchor: "bottom" }, margin = { l: 76, r: 12, t: 8, b: 46 };
  Plotly.newPlot(id, traces, { font: FONT, margin, legend, showlegend: true, xaxis, yaxis }, CONFIG);
}

function drawComparisons() {
  const several = bags.length > 1, isGrid = bags.every((b) => b.frames.cells);
  const ahead = bags.flatMap((b, i) => {
    const curve = (y, name, k, dash) => line({ x: y.map((_, n) => n + 1), y }, several ? `${b.label}: ${name}` : name,
      several ? PALETTE[i % 8] : k < 0 ? GREY : name === "the plans" ? ORANGE : [BLUE, GREEN][k], { dash, width: 2 });
    const motion = !several && b.scores.find((score) => score.motion);
    return [
      ...b.scores.map((score, k) => curve(score.y, score.label, k, several ? ["solid", "dash", "dot"][k] : "solid")),
      ...(motion ? [curve(motion.motion, "a guess that nothing moves", -1, "dot")] : []),
    ];
  });
  drawComparison("ahead", ahead, { title: { text: "steps ahead" } },
    isGrid ? { title: { text: "share of grids that are wrong" }, range: [-0.05, 1.05] }
      : { title: { text: "root mean square error" }, type: "log", dtick: 1, tickformat: "~g" },
    "There is no model or plan to score.");
  const bars = bags.map((b, i) => ({ ...b.episodes, type: "bar", name: plain(b.label), marker: { color: PALETTE[i % 8] },
    texttemplate: b.episodes.x.length < 12 ? "%{y:.4~g}" : "" })).filter((bar) => bar.y.some((y) => y !== null));
  const count = Math.max(...bars.map((bar) => bar.x.length)), room = 0.5 + 1.5 / count / bars.length;
  const few = count > 0 && count < 6 && { tickvals: [...Array(count).keys()], range: [-room, count - 1 + room] };
  drawComparison("episodes", bars, { title: { text: "episode" }, ...few },
    { title: { text: isGrid ? "steps" : "cost" } }, "There is no reward or task to tell the cost by.");
}

function stroke(pen, color, width, ...points) {
  Object.assign(pen, { strokeStyle: color, lineWidth: width, lineCap: "round" });
  pen.beginPath(), points.forEach(([x, y]) => pen.lineTo(x, y)), pen.stroke();
}

function disc(pen, color, x, y, radius) {
  pen.fillStyle = color;
  pen.beginPath(), pen.arc(x, y, radius, 0, 7), pen.fill();
}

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
  const value = values[frame], goals = bag.goal[":" + name], limits = limitsOf(name);
  const goal = goals ? goals.y[lastBefore(goals.x, bag.frames.times[frame])] : null;
  pen.fillStyle = name === joint ? "#1c2430" : "#4d5868";
  pen.font = `${name === joint ? "bold " : ""}13px system-ui, sans-serif`;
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

function drawScene(frame) {
  const canvas = $("scene"), names = bag.names.slice(0, MOST_GAUGES);
  const rods = names.filter((name) => limitsOf(name).continuous).length;
  const heights = names.map((name) => (limitsOf(name).continuous ? Math.max(110, 320 / rods - 20 * (names.length - 1)) : 48));
  const scale = Math.max(2, window.devicePixelRatio), pen = canvas.getContext("2d");
  canvas.width = 340 * scale;
  canvas.height = scale * (bag.frames.cells ? 362 : heights.reduce((a, b) => a + b, 6));
  pen.scale(scale, scale), pen.font = "13px system-ui, sans-serif";
  if (bag.frames.cells) return drawGrid(pen, frame);
  let top = 0;
  names.forEach((name, k) => (drawJoint(pen, name, bag.frames.positions[k], frame, top, heights[k]), top += heights[k]));
}

function show() {
  const frame = +$("slider").value;
  $("now").textContent = `${bag.frames.times[frame].toFixed(2)} s`;
  drawScene(frame);
  // The charts take longer to draw than the scene, so they follow when they can.
  cursorDue ||= setTimeout(() => {
    const time = bag.frames.times[$("slider").value], cursor = { "shapes[0].x0": time, "shapes[0].x1": time };
    const { x, y } = planPath(bag.plans[lastBefore(bag.plans.map((plan) => plan.x[0]), time)]);
    if (planTrace < 0) Plotly.relayout("timeline", cursor);
    else Plotly.update("timeline", { x: [x], y: [y] }, cursor, [planTrace]);
    cursorDue = null;
  }, playing ? 150 : 20);
}

function seek(time) {
  $("slider").value = lastBefore(bag.frames.times, time);
  show();
}

function play(on) {
  const slider = $("slider"), times = bag.frames.times, started = performance.now();
  const from = slider.value === slider.max ? 0 : times[slider.value], speed = Math.max(1, bag.end / 120);
  clearInterval(playing);
  $("play").textContent = on ? "Pause" : "Play";
  playing = on && setInterval(() => {
    seek(from + (speed * (performance.now() - started)) / 1000);
    if (slider.value === slider.max) play(false);
  }, 30);
}

function chooseBag() {
  bag = bags[$("bag").selectedIndex];
  joint = bag.worst || bag.names[0];
  $("joint").replaceChildren(...bag.names.map((name) => new Option(name, name, false, name === joint)));
  $("choice").hidden = bag.names.length < 2;
  Object.assign($("slider"), { max: bag.frames.times.length - 1, value: 0 });
  play(false), drawTimeline();
}

$("bag").append(...bags.map((b) => new Option(b.label)));
$("bag").onchange = chooseBag;
$("joint").onchange = () => (joint = bag.names[$("joint").selectedIndex], drawTimeline());
$("slider").oninput = () => (play(false), show());
$("play").onclick = () => play(!playing);
chooseBag();
drawComparisons();
$("timeline").on("plotly_click", (event) => seek(event.points[0].x));
