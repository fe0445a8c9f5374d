// DATA holds the crossings, and SYSTEM the equations as functions of (t, y, p).

const element = (id) => document.getElementById(id);
const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);

// The crossings

const rows = unpack(DATA.rows, Float64Array), parameters = unpack(DATA.parameters, Float64Array);
const runs = unpack(DATA.run, Uint32Array), shades = unpack(DATA.shade, Uint8Array);

function crossing(i) {
  const width = 2 + DATA.states.length, m = DATA.parameterCount, first = parameters.length > m ? i * m : 0;
  const [t, pace, ...y] = rows.subarray(i * width, (i + 1) * width);
  return { t, y, pace, p: parameters.subarray(first, first + m), run: runs[i] };
}

function inPlane({ t, y, p }) {
  const turn = 2 * Math.PI;
  const wrapped = y.map((x, i) => (DATA.angles.includes(i) ? x - turn * Math.round(x / turn) : x));
  return [SYSTEM.x(t, wrapped, p)[0], SYSTEM.y(t, wrapped, p)[0]];
}

const points = Array.from(runs, (_, i) => inPlane(crossing(i)));

// The orbit being played: the study's Runge-Kutta method, at a third of the run's mean step

let orbit = null, paused = false;

function stepped({ t, y, p }, h) {
  const { nodes, weights } = DATA.tableau, k = [];
  const stage = (row) => y.map((x, i) => x + h * row.reduce((sum, w, j) => sum + w * k[j][i], 0));
  for (let i = 0; i < nodes.length - 1; i++) k.push(SYSTEM.rate(t + nodes[i] * h, stage(weights[i]), p));
  return { t: t + h, y: stage(weights.at(-1)), p };
}

function side({ t, y, p }) {
  const g = SYSTEM.surface(t, y, p)[0];
  return DATA.surface.period ? Math.floor(g / DATA.surface.period) : Number(g >= 0);
}

function crossingWithin(state, h) {
  let low = 0, high = h;
  for (let i = 0; i < 30; i++) {
    const middle = (low + high) / 2;
    if (side(stepped(state, middle)) === side(state)) low = middle; else high = middle;
  }
  return inPlane(stepped(state, high));
}

function advance(span) {
  const steps = Math.min(Math.ceil(span / (orbit.pace / 3)), 1000), h = Math.min(span / steps, orbit.pace / 3);
  for (let i = 0; i < steps; i++) {
    const before = orbit.state, after = stepped(before, h), change = side(after) - side(before);
    const counts = change !== 0 && change * DATA.surface.direction >= 0 && before.t > orbit.start;
    if (counts) orbit.crossings.push(crossingWithin(before, h));
    orbit.state = after;
    orbit.trail.push(figure(after).at(-1));
  }
  orbit.trail.splice(0, orbit.trail.length - 900);
}

function choose(i) {
  const { pace, run, ...state } = crossing(i);
  const fellows = points.filter((_, j) => runs[j] === run);
  orbit = { state, pace, run, fellows, start: state.t, origin: points[i], crossings: [], trail: [] };
  element("pause").disabled = false;
  setPaused(false);
}

function setPaused(value) {
  paused = value;
  element("pause").textContent = paused ? "Play" : "Pause";
}

// Drawing

const MARGIN = { left: 68, right: 10, top: 12, bottom: 46 }, RED = "#e8262b", INK = "#1a1a1a";
let view = wholeView(), stale = true;

function wholeView() {
  return [0, 1].map((axis) => {
    const low = points.reduce((a, x) => Math.min(a, x[axis]), Infinity);
    const high = points.reduce((a, x) => Math.max(a, x[axis]), -Infinity);
    const pad = 0.02 * (high - low) || 1;
    return points.length ? [low - pad, high + pad] : [0, 1];
  });
}

function cleared(id) {
  const canvas = element(id), pen = canvas.getContext("2d");
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "13px system-ui, sans-serif";
  return pen;
}

// The pixels at the two ends of each axis.
function frame() {
  const { clientWidth, clientHeight } = element("section");
  return [[MARGIN.left, clientWidth - MARGIN.right], [clientHeight - MARGIN.bottom, MARGIN.top]];
}

const between = (from, to) => (point) =>
  point.map((x, i) => to[i][0] + ((x - from[i][0]) / (from[i][1] - from[i][0])) * (to[i][1] - to[i][0]));

function ticks([low, high]) {
  const rough = (high - low) / 8, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough), result = [];
  const digits = Math.max(0, -Math.floor(Math.log10(step)));
  for (let k = Math.ceil(low / step); k * step <= high; k++) result.push([k * step, (k * step).toFixed(digits)]);
  return result;
}

function clip(pen) {
  const [[left, right], [bottom, top]] = frame();
  pen.beginPath();
  pen.rect(left, top, right - left, bottom - top);
  pen.clip();
}

function drawAxes(pen) {
  const [[left, right], [bottom, top]] = frame(), pixel = between(view, frame());
  pen.strokeStyle = "#999";
  pen.strokeRect(left, top, right - left, bottom - top);
  pen.textAlign = "right";
  for (const [y, text] of ticks(view[1])) pen.fillText(text, left - 6, pixel([0, y])[1] + 4);
  pen.textAlign = "center";
  for (const [x, text] of ticks(view[0])) pen.fillText(text, pixel([x, 0])[0], bottom + 17);
  pen.fillText(DATA.labels[0], (left + right) / 2, bottom + 38);
  pen.save();
  pen.rotate(-Math.PI / 2);
  pen.fillText(DATA.labels[1], -(top + bottom) / 2, 13);
  pen.restore();
}

function drawSection() {
  const pen = cleared("section"), pixel = between(view, frame());
  const visible = points.flatMap((x, i) => (x.every((v, a) => v > view[a][0] && v < view[a][1]) ? i : []));
  const size = Math.min(Math.max(300 / Math.sqrt(visible.length), 1.1), 5);
  drawAxes(pen);
  for (const i of visible) {
    const [x, y] = pixel(points[i]);
    pen.fillStyle = DATA.palette[shades[i]];
    pen.fillRect(x - size / 2, y - size / 2, size, size);
  }
}

function dot(pen, [x, y], radius, fill, stroke) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: fill, strokeStyle: stroke, lineWidth: 1.3 });
  pen.fill();
  pen.stroke();
}

function line(pen, path, color, width) {
  pen.beginPath();
  for (const [x, y] of path) pen.lineTo(x, y);
  Object.assign(pen, { strokeStyle: color, lineWidth: width, lineJoin: "round" });
  pen.stroke();
}

function drawMarks() {
  const pen = cleared("marks"), pixel = between(view, frame());
  if (!orbit) return;
  clip(pen);
  for (const point of orbit.fellows) dot(pen, pixel(point), 2, INK, "transparent");
  for (const point of orbit.crossings) dot(pen, pixel(point), 4, "transparent", RED);
  dot(pen, pixel(orbit.origin), 5, RED, INK);
}

// The points to draw: the mechanism's, or else the one that moves in the section's plane.
function figure(state) {
  if (!DATA.linkage) return [inPlane(state)];
  const { axes, view } = DATA.linkage, flat = SYSTEM.positions(state.t, state.y, state.p);
  return Array.from({ length: flat.length / axes }, (_, i) => view.map((axis) => flat[i * axes + axis]));
}

function drawMotion() {
  const pen = cleared("motion"), size = element("motion").clientWidth;
  if (!orbit) return pen.fillText("Click a point of the section.", 14, 24);
  const reach = DATA.linkage && [-DATA.linkage.reach, DATA.linkage.reach];
  const pixel = between(reach ? [reach, reach] : wholeView(), [[16, size - 16], [size - 16, 16]]);
  const joints = figure(orbit.state).map(pixel);
  line(pen, orbit.trail.map(pixel), "#e8262b66", 1.2);
  for (const [a, b] of DATA.linkage?.bars ?? []) line(pen, [joints[a], joints[b]], INK, 2.5);
  joints.forEach((joint, i) => (i || joints.length < 2 ? dot(pen, joint, 7, RED, INK) : dot(pen, joint, 3, INK, INK)));
}

function showState() {
  const { t, y, p } = orbit.state, facts = [["run", orbit.run], ["t", t.toFixed(2)]];
  facts.push(...DATA.states.map((name, i) => [name, y[i].toFixed(4)]));
  if (SYSTEM.energy) facts.push(["energy", SYSTEM.energy(t, y, p)[0].toFixed(6)]);
  element("readout").replaceChildren(...facts.map(([name, value]) => {
    const row = document.createElement("tr");
    row.appendChild(document.createElement("th")).textContent = name;
    row.insertCell().textContent = value;
    return row;
  }));
}

let lastTime = 0;

function tick(time) {
  const span = Math.min((time - lastTime) / 1000, 0.1) * Number(element("speed").value);
  lastTime = time;
  const playing = orbit && !paused && span > 0;
  if (playing) advance(span);
  if (stale) drawSection();
  if (stale || playing) {
    drawMarks();
    drawMotion();
    if (orbit) showState();
  }
  stale = false;
  requestAnimationFrame(tick);
}

// The pointer

const canvas = element("marks"), at = (event) => [event.offsetX, event.offsetY];
let drag = null;

function look(next) {
  const resolved = next.every(([low, high]) => high - low > 1e-12 * (Math.abs(low) + 1) && high - low < 1e12);
  if (resolved) view = next;
  stale = true;
}

function nearest([x, y]) {
  const pixel = between(view, frame());
  let best = -1, least = 25;
  points.forEach((point, i) => {
    const [u, v] = pixel(point), distance = Math.hypot(u - x, v - y);
    if (distance < least) [best, least] = [i, distance];
  });
  return best;
}

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const centre = between(frame(), view)(at(event)), factor = Math.exp(event.deltaY * (event.deltaMode ? 0.05 : 0.002));
  look(view.map((ends, i) => ends.map((x) => centre[i] + (x - centre[i]) * factor)));
}, { passive: false });

canvas.addEventListener("pointerdown", (event) => {
  canvas.setPointerCapture(event.pointerId);
  drag = { from: at(event), view, moved: false };
});

canvas.addEventListener("pointermove", (event) => {
  if (!drag) return;
  drag.moved ||= Math.hypot(...at(event).map((x, i) => x - drag.from[i])) > 4;
  const [from, to] = [drag.from, at(event)].map(between(frame(), drag.view));
  if (drag.moved) look(drag.view.map((ends, i) => ends.map((x) => x + from[i] - to[i])));
});

canvas.addEventListener("pointerup", (event) => {
  const i = drag && !drag.moved ? nearest(at(event)) : -1;
  if (i >= 0) choose(i);
  drag = null;
});

element("reset").addEventListener("click", () => look(wholeView()));
element("pause").addEventListener("click", () => setPaused(!paused));
addEventListener("resize", () => look(view));

const { name, value, way } = DATA.surface, ways = { up: ", rising", down: ", falling", both: "" };
const where = name === "t" ? "once in each period of the drive" : `of ${name} = ${value}${ways[way]}`;
element("about").textContent = `Showing ${points.length.toLocaleString("en")} crossings ${where}.`;
requestAnimationFrame(tick);
