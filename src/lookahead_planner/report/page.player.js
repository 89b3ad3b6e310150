// The controls: they change the view, and have it drawn.
const DOUBLE_CLICK_MS = 300, CLICK_PIXELS = 5;
let playing, planDue, clickDue, pressed;

function show() {
  const frame = frameNow();
  $("slider").value = frame;
  $("now").textContent = moment(bag.frames.times[frame]);
  drawScene(), drawCursor();
  // A chart takes longer to draw than the scene, so the plan follows when it can.
  planDue ||= setTimeout(() => (drawPlan(), (planDue = null)), playing ? 150 : 20);
}

function seek(time) {
  view.time = Math.max(0, Math.min(bag.end, bag.stepwise ? Math.round(time) : time));
  show();
}

function play(on) {
  const speed = Math.max(bag.stepwise ? 8 : 1, bag.end / 120);
  let last = performance.now();
  clearInterval(playing);
  $("play").textContent = on ? "Pause" : "Play";
  if (on && $("slider").value === $("slider").max) view.time = 0;
  playing = on && setInterval(() => {
    view.time += (speed * (performance.now() - last)) / 1000;
    last = performance.now(), show();
    if ($("slider").value === $("slider").max) play(false);
  }, 30);
  remember();
}

// The moment, the zoom and the joint are kept wherever the other run has them too.
function chooseRun(run) {
  if (bag && bag.stepwise !== bags[run].stepwise) Object.assign(view, { time: 0, range: null });
  bag = bags[(view.run = $("bag").selectedIndex = run)];
  if (!bag.names.includes(view.joint)) view.joint = bag.names.includes(bag.worst) ? bag.worst : bag.names[0];
  $("joint").replaceChildren(...bag.names.map((name) => new Option(name, name, false, name === view.joint)));
  $("choice").hidden = bag.names.length < 2;
  $("slider").max = bag.frames.times.length - 1;
  play(false), drawTimeline(), show();
}

function goToFinding({ run, finding }) {
  const [start] = bags[run].findings[finding];
  view.range = null;
  chooseRun(+run), seek(start), remember();
  $("timeline").scrollIntoView();
}

// Plotly covers the page while the button is down, and tells only of clicks on a sample.
$("timeline").addEventListener("pointerdown", (event) => (pressed = event.button ? null : event), true);
document.addEventListener("pointerup", (event) => {
  const still = pressed && Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) < CLICK_PIXELS;
  const time = timeAt(event.clientX), second = clickDue;
  pressed = null;
  if (!still) return;
  clearTimeout(clickDue), (clickDue = null);
  if (second) setTimeout(zoom, 0, null);
  else clickDue = setTimeout(() => ((clickDue = null), seek(time), remember()), DOUBLE_CLICK_MS);
}, true);

$("bag").append(...bags.map((each) => new Option(each.label)));
$("bag").onchange = () => chooseRun($("bag").selectedIndex);
$("joint").onchange = () => ((view.joint = bag.names[$("joint").selectedIndex]), remember(), drawTimeline(), show());
$("slider").oninput = () => (playing && play(false), seek(bag.frames.times[$("slider").value]));
$("slider").onchange = remember;
$("play").onclick = () => play(!playing);
for (const button of document.querySelectorAll("[data-finding]")) button.onclick = () => goToFinding(button.dataset);
for (const key of document.querySelectorAll("[data-colour]")) key.style.color = colorOf(+key.dataset.colour);
// A page that was written again under its name may have fewer runs than its history says.
chooseRun(Math.min(view.run, bags.length - 1));
drawComparisons();
