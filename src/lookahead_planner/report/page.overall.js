// The charts of whole runs: error against steps ahead, and cost per episode.
function drawComparison(id, traces, xaxis, yaxis, missing) {
  if (!traces.length) return void ($(id).textContent = missing);
  $(id).style.height = "340px";
  const legend = { orientation: "h", y: 1, yanchor: "bottom" }, margin = { l: 76, r: 12, t: 8, b: 46 };
  Plotly.newPlot(id, traces, { font: FONT, margin, legend, showlegend: true, xaxis, yaxis, hoverlabel: { namelength: -1 } }, { responsive: true, displayModeBar: false });
}

function drawComparisons() {
  const several = bags.length > 1, isGrid = bags.every((b) => b.frames.cells);
  const units = [...new Set(bags.flatMap((b) => Object.values(b.joints).flatMap((joint) => joint.units.position?.split(" or ") || [])))];
  const unit = units.length ? ` in ${units.join(" or ")}` : "";
  const ahead = bags.flatMap((b, i) => {
    const curve = (y, name, k, dash) => line({ x: y.map((_, n) => n + 1), y }, several ? `${b.label}: ${name}` : name,
      several ? colorOf(i) : k < 0 ? GREY : name === "the plans" ? ORANGE : [BLUE, GREEN][k], { dash, width: 2 });
    const motion = !several && b.scores.find((score) => score.motion);
    return [
      ...b.scores.map((score, k) => curve(score.y, score.label, k, several ? ["solid", "dash", "dot"][k] : "solid")),
      ...(motion ? [curve(motion.motion, "a guess that nothing moves", -1, "dot")] : []),
    ];
  });
  drawComparison("ahead", ahead, { title: { text: "steps ahead" } },
    isGrid ? { title: { text: "share of grids that are wrong" }, range: [-0.05, 1.05] }
      : { title: { text: `root mean square error${unit}` }, ...decades(ahead) },
    "There is no model or plan to score.");
  const bars = bags.map((b, i) => ({ ...b.episodes, type: "bar", name: plain(b.label), marker: { color: colorOf(i) },
    texttemplate: b.episodes.x.length < 12 ? "%{y:.4~g}" : "" })).filter((bar) => bar.y.some((y) => y !== null));
  const count = Math.max(...bars.map((bar) => bar.x.length)), room = 0.5 + 1.5 / count / bars.length;
  const few = count > 0 && count < 6 && { tickvals: [...Array(count).keys()], range: [-room, count - 1 + room] };
  drawComparison("episodes", bars, { title: { text: "episode" }, ...few },
    { title: { text: isGrid ? "steps" : "cost" } }, "There is no reward or task to tell the cost by.");
}
