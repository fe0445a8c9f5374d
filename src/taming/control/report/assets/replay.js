// The replay, its slider, and the cursors of the plots. Users' text is only ever set as text.

const element = (id) => document.getElementById(id);
const film = JSON.parse(element("film").textContent);
const canvas = element("view"), slider = element("time");
const lastFrame = film.t.length - 1, end = film.t[lastFrame];

function unpack(text, Type = Float32Array) {
  return text === null ? null : new Type(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
}

const parts = film.parts.map((part) => {
  const vertices = unpack(part.vertices), faces = unpack(part.faces, Uint32Array);
  const normals = cornerNormals(vertices, faces);
  return { link: part.link, vertices, faces, normals, shades: Raster.shades(part.color) };
});
const takes = film.takes.map(({ label, color, ...arrays }) => {
  const unpacked = Object.entries(arrays).map(([key, text]) => [key, unpack(text)]);
  return { label, color, ...Object.fromEntries(unpacked) };
});
const floor = unpack(film.floor), floorShades = Raster.shades([0.83, 0.85, 0.87]);
const firstView = { azimuth: 0, elevation: film.camera.elevation, zoom: 1 };
const view = { ...firstView };
let raster, pending, sharpen, playing;

// Returns the camera's axes (right, down, away), and a function from a point to [x, y, 1 / depth].
function camera(width, height) {
  const { center, radius } = film.camera, distance = 6 * radius;
  const ca = Math.cos(view.azimuth), sa = Math.sin(view.azimuth);
  const ce = Math.cos(view.elevation), se = Math.sin(view.elevation);
  const axes = [[ca, sa, 0], [se * sa, -se * ca, -ce], [-ce * sa, ce * ca, -se]];
  const focal = (0.52 * view.zoom * height * distance) / radius, [r, d, a] = axes;
  function project(x, y, z) {
    x -= center[0], y -= center[1], z -= center[2];
    const near = 1 / Math.max(distance + a[0] * x + a[1] * y + a[2] * z, radius);
    const right = r[0] * x + r[1] * y, down = d[0] * x + d[1] * y + d[2] * z;
    return [width / 2 + focal * near * right, height / 2 + focal * near * down, near];
  }
  return { axes, project, point: (array, i) => project(array[3 * i], array[3 * i + 1], array[3 * i + 2]) };
}

function drawPart({ vertices: v, faces, normals: n, shades }, X, { axes, project }) {
  const points = [];
  for (let i = 0; i < v.length; i += 3) {
    const row = (k) => X[k] * v[i] + X[k + 1] * v[i + 1] + X[k + 2] * v[i + 2] + X[k + 3];
    points.push(project(row(0), row(4), row(8)));
  }
  // The lamp is behind the camera, above and to its left. Here it is put in the part's frame.
  const lamp = [0, 1, 2].map((i) => 0.3 * axes[0][i] + 0.5 * axes[1][i] + 0.81 * axes[2][i]);
  const [x, y, z] = [0, 1, 2].map((i) => X[i] * lamp[0] + X[4 + i] * lamp[1] + X[8 + i] * lamp[2]);
  function corner(k) {
    const p = points[faces[k]];
    return [p[0], p[1], p[2], 0.42 + 0.57 * Math.abs(x * n[3 * k] + y * n[3 * k + 1] + z * n[3 * k + 2])];
  }
  for (let f = 0; f < faces.length; f += 3) raster.triangle(corner(f), corner(f + 1), corner(f + 2), shades);
}

function stroke(context, points, color, width, dashes = []) {
  Object.assign(context, { strokeStyle: color, lineWidth: width, lineJoin: "round" });
  context.setLineDash(dashes);
  context.beginPath();
  points.forEach(([x, y]) => context.lineTo(x, y));
  context.stroke();
}

function drawPaths(context, take, frame, eye, scale) {
  const path = (array, last) => Array.from({ length: last + 1 }, (_, i) => eye.point(array, i));
  if (take.goal) stroke(context, path(take.goal, lastFrame), "#1a1a1a", scale, [5 * scale, 4 * scale]);
  for (const each of takes) stroke(context, path(each.trace, frame), each.color, 1.8 * scale);
  const pushes = take.arrows.length / (6 * film.t.length);
  for (let i = frame * pushes; i < (frame + 1) * pushes; i++) {
    const tail = eye.point(take.arrows, 2 * i), head = eye.point(take.arrows, 2 * i + 1);
    const back = Math.atan2(tail[1] - head[1], tail[0] - head[0]);
    const barb = (a) => [head[0] + 14 * scale * Math.cos(back + a), head[1] + 14 * scale * Math.sin(back + a)];
    if (Number.isNaN(back)) continue;
    stroke(context, [tail, head], "#c4161c", 3 * scale);
    stroke(context, [barb(-0.45), head, barb(0.45)], "#c4161c", 3 * scale);
  }
}

function draw(scale) {
  const frame = Number(slider.value), take = takes[element("take").selectedIndex];
  const width = Math.round(scale * canvas.clientWidth) || 1, height = Math.ceil((2 * width) / 3);
  if (raster?.width !== width) raster = new Raster(width, height);
  Object.assign(canvas, { width, height });
  const eye = camera(width, height), context = canvas.getContext("2d");
  raster.clear([0.965, 0.972, 0.98]);
  for (let i = 0; i < floor.length / 3; i += 2) {
    raster.line(eye.point(floor, i), eye.point(floor, i + 1), scale, floorShades);
  }
  for (const part of parts) drawPart(part, take.poses.subarray(12 * (frame * film.links + part.link)), eye);
  context.putImageData(raster.image, 0, 0);
  drawPaths(context, take, frame, eye, scale);
}

function showReadings(take, frame) {
  film.joints.forEach((joint, i) => {
    const at = frame * film.joints.length + i, cells = element("readings").rows[i + 1].cells;
    const text = (x, digits, unit) => `${(Math.abs(x) < 0.5 / 10 ** digits ? 0 : x).toFixed(digits)}${unit}`;
    cells[1].textContent = text(take.q[at] * joint.scale, 2, joint.position === "°" ? "°" : " mm");
    cells[2].textContent = text(take.tau[at], 2, ` ${joint.effort}`);
    cells[3].textContent = take.measured ? text(take.measured[at], 2, ` ${joint.effort}`) : "no sensor";
  });
}

// Draws at once, and again at twice the resolution when nothing has changed for a moment.
function update() {
  const frame = Number(slider.value);
  element("clock").textContent = `${film.t[frame].toFixed(2)} s`;
  showReadings(takes[element("take").selectedIndex], frame);
  for (const area of document.querySelectorAll(".area")) {
    const x = (area.width.baseVal.value * frame) / (lastFrame || 1);
    area.previousSibling.setAttribute("transform", `translate(${x})`);
  }
  cancelAnimationFrame(pending);
  clearTimeout(sharpen);
  pending = requestAnimationFrame(() => {
    draw(1);
    sharpen = setTimeout(draw, 120, 2);
  });
}

function play(on) {
  clearInterval(playing);
  playing = null;
  element("play").textContent = on ? "Pause" : "Play";
  if (!on) return;
  let t = Number(slider.value) < lastFrame ? film.t[slider.value] : 0, before = performance.now();
  playing = setInterval(() => {
    t += ((performance.now() - before) / 1000) * element("speed").value;
    before = performance.now();
    slider.value = Math.round((t / (end || 1)) * lastFrame);
    update();
    if (t >= end) play(false);
  }, 20);
}

function seek(frame) {
  play(false);
  slider.value = Math.round(frame);
  update();
}

slider.max = lastFrame;
slider.oninput = () => seek(Number(slider.value));
element("play").onclick = () => play(!playing);
element("take").onchange = onresize = update;
element("take").append(...takes.map((take) => new Option(take.label)));
element("take").hidden = takes.length === 1;
for (const joint of film.joints) {
  const row = element("readings").insertRow();
  for (const text of [joint.name, "", "", ""]) row.insertCell().textContent = text;
}
for (const area of document.querySelectorAll(".area")) {
  area.onpointerdown = area.onpointermove = (event) => {
    const box = area.getBoundingClientRect();
    if (event.buttons) seek(((event.clientX - box.left) / box.width) * lastFrame);
    event.preventDefault();
  };
}
canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
canvas.onpointermove = (event) => {
  if (!event.buttons) return;
  view.azimuth -= event.movementX / 120;
  view.elevation = Math.max(-1.57, Math.min(1.57, view.elevation + event.movementY / 120));
  update();
};
canvas.onwheel = (event) => {
  event.preventDefault();
  view.zoom = Math.max(0.3, Math.min(20, view.zoom * Math.exp(-event.deltaY / 600)));
  update();
};
canvas.ondblclick = () => Object.assign(view, firstView) && update();
update();
