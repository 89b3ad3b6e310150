"use strict";
// What all parts of the page share: the runs, and what the reader has chosen to see of them.
// Tables by joint have a colon before each name, so that no name can be one of an object's own.
const bags = JSON.parse(document.getElementById("data").textContent);
const $ = (id) => document.getElementById(id);
const BLUE = "#1f62b8", ORANGE = "#e07b12", GREEN = "#16794c", RED = "#c22f2f", GREY = "#7b8594", INK = "#1c2430";
// Orange is for plans, green for goals and red for limits.
const PALETTE = [BLUE, "#8e4bb5", "#0f9aa8", "#8c564b", "#d1509b", "#6b7a12", INK, "#e0b000"];
const FONT = { family: "system-ui, sans-serif", size: 13, color: INK };

// range: of the time axis, or null for all of it. yaw, pitch, zoom: of the robot in space.
const view = { run: 0, joint: null, time: 0, range: null, yaw: -0.6, pitch: 0.35, zoom: 1, ...history.state };
let bag;
const remember = () => history.replaceState(view, "");

const colorOf = (k) => PALETTE[k % PALETTE.length];
const jointOf = (name) => bag.joints[":" + name] || { units: {} };
const moment = (time) => (bag.stepwise ? `step ${time}` : `${time.toFixed(2)} s`);
// Plotly reads tags and templates in its labels.
const plain = (text) => text.replace(/[&<>%]/g, (c) => `&#${c.charCodeAt(0)};`);
const line = (curve, name, color, style = {}) =>
  curve && { ...curve, name: plain(name), mode: "lines", line: { color, width: 1.6, ...style } };

function lastBefore(times, time) {
  let low = 0, high = times.length;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (times[middle] <= time + 1e-4) low = middle; else high = middle;
  }
  return low;
}

const frameNow = () => lastBefore(bag.frames.times, view.time);
const planNow = () => bag.plans[lastBefore(bag.plans.map((plan) => plan.x[0]), view.time)];

// A logarithmic axis over whole decades, so that it has two ticks or more and none between them.
function decades(traces) {
  const powers = traces.flatMap((trace) => trace.y).filter((y) => y > 0).map(Math.log10);
  const low = Math.floor(powers.reduce((a, b) => Math.min(a, b), 30));
  const high = Math.max(low + 1, Math.ceil(powers.reduce((a, b) => Math.max(a, b), low)));
  return { type: "log", range: [low - 0.05, high + 0.05], dtick: Math.ceil((high - low) / 4), tickformat: "~g" };
}

function stroke(pen, color, width, ...points) {
  Object.assign(pen, { strokeStyle: color, lineWidth: width, lineCap: "round", lineJoin: "round" });
  pen.beginPath(), points.forEach(([x, y]) => pen.lineTo(x, y)), pen.stroke();
}

function disc(pen, color, x, y, radius) {
  pen.fillStyle = color;
  pen.beginPath(), pen.arc(x, y, radius, 0, 7), pen.fill();
}
