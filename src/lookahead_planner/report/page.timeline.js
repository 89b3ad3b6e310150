// The charts against time. Each is a plot of its own; they share one axis, which stays in view.
const LEFT = 84, RIGHT = 14, ROW = 105;
// A thinned curve with fewer points in view is drawn as dots, since nothing is known between them.
const FEWEST_JOINED = 1000;
const CONFIG = { responsive: true, displayModeBar: false, doubleClick: false, showTips: false };
const MOVES = ["left", "down", "right", "up"], ACTIONS = [...MOVES, ...MOVES.map((move) => `carry ${move}`)];
let zoomsUndone = 0;

const wrap = (angle) => angle - 2 * Math.PI * Math.round(angle / (2 * Math.PI));
const alike = () => bags.filter((other) => other.stepwise === bag.stepwise && (other.stepwise || other.names.includes(view.joint)));
const lastTime = () => Math.max(...alike().map((other) => other.end));
const rangeNow = () => view.range || [0, 1.02 * lastTime() || 1];
const unitOf = (names, kind) => [...new Set(names.flatMap((name) => jointOf(name).units[kind]?.split(" or ") || []))].join(" or ");

// An angle that wraps is drawn from -pi to pi, with no line across the jump.
function path(curve, wraps) {
  if (!(curve && wraps)) return curve;
  const x = [], y = [];
  curve.y.forEach((value, k) => {
    const angle = value === null ? null : wrap(value);
    if (k && Math.abs(angle - y[y.length - 1]) > Math.PI) x.push(null), y.push(null);
    x.push(curve.x[k]), y.push(angle);
  });
  return { ...curve, x, y };
}

const held = (curve, end) => curve && { ...curve, x: [...curve.x, end], y: [...curve.y, curve.y.at(-1)] };
const level = (y, name) => line({ x: [0, lastTime()], y: [y, y] }, name, RED, { dash: "dot", width: 1.2 });
const walls = (limits) => (limits || []).map((y) => level(y, "limit"));
const named = (trace, words) => trace && { ...trace, meta: words };

// A curve of each run that has it, with the chosen run's on top.
function overlaid(pick, name, style = {}) {
  const runs = alike(), several = runs.length > 1;
  return [...runs.filter((other) => other !== bag), bag].map((other) => named(
    line(pick(other), several ? other.label : name, colorOf(bags.indexOf(other)), { width: other === bag ? 1.8 : 1.1, ...style }),
    several ? other.label : null));
}

function planPath(plan) {
  const y = plan && plan.y[":" + view.joint];
  return y ? path({ x: plan.x, y }, jointOf(view.joint).continuous) : { x: [], y: [] };
}

function positionRow(key, joint) {
  const all = bag.plans.map(planPath), joined = (axis) => all.flatMap((p) => [...p[axis], null]);
  return {
    title: `${joint.units.position ? "Position of" : "State"} ${view.joint}`, unit: joint.units.position, size: 1.6,
    traces: [
      ...walls(joint.position),
      all.length && { ...line({ x: joined("x"), y: joined("y") }, "plans", ORANGE, { width: 1 }), opacity: 0.35, hoverinfo: "skip", meta: "each plan" },
      named(line(path(held(bag.goal[key], bag.end), joint.continuous), "goal", GREEN, { dash: "dash", shape: "hv" }), "goal"),
      ...overlaid((run) => path(run.position[key], joint.continuous), view.joint),
      all.length && { ...line(planPath(planNow()), "plan", ORANGE, { width: 3.5 }), uid: "plan" },
    ],
  };
}

function commandRow(key, joint) {
  const steps = { shape: "hv" }, names = joint.command ? [view.joint] : bag.commandNames;
  if (bag.stepwise) {
    const yaxis = { tickvals: [...ACTIONS.keys()], ticktext: ACTIONS, range: [-0.5, 7.5] };
    return { title: "Action", size: 1.7, yaxis, traces: overlaid((run) => held(run.command[":action"], run.end), "action", steps) };
  }
  const limits = names.flatMap((name) => walls(jointOf(name).command)), unit = unitOf(names.filter((name) => jointOf(name).command), "command");
  if (names.length === 1) {
    const title = limits.length ? `Command for ${names[0]}` : "Command";
    return { title, unit, traces: [...limits, ...overlaid((run) => run.command[":" + names[0]], names[0], steps)] };
  }
  return { title: "Commands", unit, traces: [...limits, ...names.map((name, k) => named(line(bag.command[":" + name], name, colorOf(k), steps), name))] };
}

// Each has a title and its traces. A trace's `meta` is its words in the key beside the title.
function timelineRows() {
  const key = ":" + view.joint, joint = jointOf(view.joint), names = bag.names;
  const simple = (title, unit, field, ...more) =>
    bag[field] && { title, unit, traces: [...more, ...overlaid((run) => run[field], title)] };
  const decisions = simple("Decision time", "ms", "decision", bag.deadline && named(level(bag.deadline, "deadline"), "deadline"));
  const rows = [
    simple("Distance of the tool from its goal", "mm", "toolDistance"),
    simple("Angle of the tool from its goal", "rad", "toolAngle"),
    simple("Least clearance", "mm", "clearance", named(level(bag.wantedClearance, "wanted"), "wanted")),
    names.length > 1 && {
      title: joint.units.position ? "All positions" : "All states", unit: unitOf(names, "position"),
      traces: names.map((name, k) => named(line(path(bag.position[":" + name], jointOf(name).continuous), name, colorOf(k)), names.length <= 2 * PALETTE.length && name)),
    },
    bag.position[key] && positionRow(key, joint),
    bag.velocity[key] && {
      title: `Velocity of ${view.joint}`, unit: joint.units.velocity,
      traces: [...walls(joint.velocity), ...overlaid((run) => run.velocity[key], view.joint)],
    },
    commandRow(key, joint),
    !bag.stepwise && simple("Cost of each step", "", "cost"),
    simple("Model error over a few steps, where 1 is far off", "", "drift", named(level(bag.wellOff, "well off"), "well off")),
    decisions && { ...decisions, yaxis: decades(decisions.traces.filter(Boolean)) },
  ];
  return rows.filter(Boolean).map((row) => ({ ...row, traces: row.traces.filter(Boolean) })).filter((row) => row.traces.length);
}

function marks(labelled) {
  const across = (x0, x1, style) => ({ xref: "x", yref: "paper", x0, x1, y0: 0, y1: 1, layer: "below", ...style });
  const band = (name, fillcolor) => ([a, b]) => across(a, b, { name, type: "rect", fillcolor, line: { width: a < b ? 0 : 5, color: fillcolor } });
  const stop = { text: labelled ? "stop" : "", textposition: "end", textangle: 0, xanchor: "right", yanchor: "top", font: { color: RED } };
  return [
    ...bag.findings.map(band("finding", "#e0b00033")), ...bag.stale.map(band("stale", "#c22f2f26")),
    ...bag.stops.map((t) => across(t, t, { name: "stop", type: "line", line: { color: RED, width: 2 }, label: stop })),
  ];
}

function dotted(trace) {
  const [from, to] = rangeNow();
  if (!trace.thinned || trace.x.filter((x) => x !== null && from <= x && x <= to).length >= FEWEST_JOINED) return trace;
  return { ...trace, mode: "markers", marker: { color: trace.line.color, size: 3.5 } };
}

function drawRow(element, { title, unit, traces, size = 1, yaxis }, k, xaxis) {
  const [heading, plot] = element.children;
  const key = traces.filter((trace) => trace.meta).map((trace) => {
    const entry = Object.assign(document.createElement("span"), { textContent: `━ ${trace.meta}` });
    return (entry.style.color = trace.line.color), entry;
  });
  heading.replaceChildren(unit ? `${title}, in ${unit}` : title, ...key);
  plot.style.height = `${ROW * size}px`;
  Plotly.react(plot, traces.map(dotted), {
    font: FONT, height: ROW * size, margin: { l: LEFT, r: RIGHT, t: 8, b: 8, autoexpand: false }, showlegend: false,
    hovermode: "closest", hoverlabel: { namelength: -1 }, shapes: marks(k === 0), xaxis: { ...xaxis, showticklabels: false },
    yaxis: { zeroline: false, gridcolor: "#e6e9ee", nticks: 5, exponentformat: "e", uirevision: `${title} ${zoomsUndone}`, ...yaxis },
  }, CONFIG);
  plot.removeAllListeners("plotly_relayout");
  plot.on("plotly_relayout", (change) => "xaxis.range[0]" in change && zoom([...plot.layout.xaxis.range]));
}

function drawTimeline() {
  const rows = timelineRows(), list = $("charts");
  const xaxis = () => ({ range: [...rangeNow()], zeroline: false, gridcolor: "#e6e9ee", ...(bag.stepwise && rangeNow()[1] - rangeNow()[0] < 8 && { dtick: 1 }) });
  while (list.children.length > rows.length) Plotly.purge(list.lastChild.lastChild), list.lastChild.remove();
  while (list.children.length < rows.length) list.insertAdjacentHTML("beforeend", "<div><h3></h3><div class='plot'></div></div>");
  rows.forEach((row, k) => drawRow(list.children[k], row, k, xaxis()));
  Plotly.react("axis", [], {
    font: FONT, height: 44, margin: { l: LEFT, r: RIGHT, t: 0, b: 42, autoexpand: false }, yaxis: { visible: false },
    xaxis: { ...xaxis(), showline: true, ticks: "outside", ticklen: 4, tickangle: 0, title: { text: bag.stepwise ? "step" : "seconds", standoff: 0 } },
  }, { responsive: true, staticPlot: true });
  $("thinned").hidden = !rows.some((row) => row.traces.some((trace) => trace.thinned));
  drawCursor();
}

function zoom(range) {
  view.range = range, zoomsUndone += !range;
  remember(), drawTimeline();
}

function drawCursor() {
  const [from, to] = rangeNow(), share = (view.time - from) / (to - from);
  $("cursor").hidden = share < 0 || share > 1;
  $("cursor").style.left = `calc(${LEFT}px + ${share} * (100% - ${LEFT + RIGHT}px))`;
}

function drawPlan() {
  const plot = [...$("charts").querySelectorAll(".plot")].find((each) => each.data.at(-1).uid === "plan");
  const { x, y } = planPath(planNow());
  if (plot) Plotly.restyle(plot, { x: [x], y: [y] }, [plot.data.length - 1]);
}

function timeAt(clientX) {
  const box = $("timeline").getBoundingClientRect(), [from, to] = rangeNow();
  return from + ((to - from) * (clientX - box.left - LEFT)) / (box.width - LEFT - RIGHT);
}
