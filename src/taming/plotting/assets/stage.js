"use strict";
// The 3D view, drawn by plotly. It takes link poses, static shapes, arrows and paths, and knows no joints.

const IDENTITY = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0];
const FIELD_OF_VIEW = Math.PI / 4; // plotly's, from the top of the view to its bottom.
const MOST_PATH_POINTS = 1500;
const SVG = "http://www.w3.org/2000/svg";

// Returns the sum of some vectors, each given as [weight, vector].
const combine = (...terms) => [0, 1, 2].map((i) => terms.reduce((sum, [weight, v]) => sum + weight * v[i], 0));
const dotProduct = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const pointAt = (array, i) => [array[3 * i], array[3 * i + 1], array[3 * i + 2]];

// Returns the poses and the arrows of one frame of a motion.
function frameOf({ links, rotations, origins, arrowColors, arrows }, frame) {
  const poses = [];
  for (let row = 3 * links * frame; row < 3 * links * (frame + 1); row++) {
    poses.push(...pointAt(rotations, row).map((x) => x / 32767), origins[row]);
  }
  const ends = (i) => [0, 1].map((end) => pointAt(arrows, 2 * (arrowColors.length * frame + i) + end));
  return { poses, arrows: arrowColors.map((color, i) => ({ color, ends: ends(i) })).filter(({ ends }) => !Number.isNaN(ends[0][0])) };
}

// Returns a track as a path up to a frame. Of a long one, that is the latest stretch.
function pathOf({ points, color, planned }, frame) {
  const count = points.length / 3, step = count > 4 * MOST_PATH_POINTS ? 1 : Math.ceil(count / MOST_PATH_POINTS);
  const first = Math.max(0, frame - step * MOST_PATH_POINTS), path = [];
  const last = planned ? Math.min(count - 1, frame + step * MOST_PATH_POINTS) : frame;
  for (let i = first; i < last; i += step) path.push(pointAt(points, i));
  return { points: [...path, pointAt(points, last)], color, planned };
}

// Returns a trace of several lines, each of which is a list of points.
function linesTrace(lines, line) {
  const [x, y, z] = [0, 1, 2].map((i) => lines.flatMap((points) => [...points.map((point) => point[i]), null]));
  return { type: "scatter3d", mode: "lines", x, y, z, line };
}

// Returns a trace of the parts that share a colour. `poses` has 12 numbers for each link.
function meshTrace({ color, parts, corners: [i, j, k] }, poses) {
  const x = [], y = [], z = [];
  for (const { link, vertices: v } of parts) {
    const X = link === null ? IDENTITY : poses.slice(12 * link, 12 * link + 12);
    for (let n = 0; n < v.length; n += 3) {
      x.push(X[0] * v[n] + X[1] * v[n + 1] + X[2] * v[n + 2] + X[3]);
      y.push(X[4] * v[n] + X[5] * v[n + 1] + X[6] * v[n + 2] + X[7]);
      z.push(X[8] * v[n] + X[9] * v[n + 1] + X[10] * v[n + 2] + X[11]);
    }
  }
  const lighting = { ambient: 0.5, diffuse: 0.6, specular: 0.05, facenormalsepsilon: 0, vertexnormalsepsilon: 0 };
  return { type: "mesh3d", x, y, z, i, j, k, color, flatshading: true, lighting };
}

function meshesByColor(parts) {
  return [...new Set(parts.map((part) => part.color))].map((color) => {
    const mesh = { color, parts: parts.filter((part) => part.color === color), corners: [[], [], []] };
    let offset = 0;
    for (const { vertices, faces } of mesh.parts) {
      faces.forEach((vertex, n) => mesh.corners[n % 3].push(offset + vertex));
      offset += vertices.length / 3;
    }
    return mesh;
  });
}

// A camera that circles the point `target`. plotly's own neither zooms to the pointer nor leaves the wheel alone.
class Camera {
  constructor(stage) {
    this.stage = stage;
    this.reset();
  }

  reset() {
    const { center, radius, elevation } = this.stage;
    Object.assign(this, { target: center, distance: (1.02 * radius) / Math.sin(FIELD_OF_VIEW / 2), azimuth: 0, elevation });
  }

  // Returns the directions to the right, up, and back towards the eye.
  axes() {
    const [x, y, z] = this.stage.axes, { cos, sin } = Math;
    const ahead = combine([-sin(this.azimuth), x], [cos(this.azimuth), y]);
    return [
      combine([cos(this.azimuth), x], [sin(this.azimuth), y]),
      combine([sin(this.elevation), ahead], [cos(this.elevation), z]),
      combine([-cos(this.elevation), ahead], [sin(this.elevation), z]),
    ];
  }

  // The arguments of these three are to the right and down, in heights of the view.
  turn(dx, dy) {
    this.azimuth -= 3 * dx;
    this.elevation = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, this.elevation + 3 * dy));
  }

  pan(dx, dy) {
    const [right, up] = this.axes(), height = 2 * this.distance * Math.tan(FIELD_OF_VIEW / 2);
    this.target = combine([1, this.target], [-dx * height, right], [dy * height, up]);
  }

  zoom(factor, x, y) {
    const distance = Math.max(0.1, Math.min(20, (factor * this.distance) / this.stage.radius)) * this.stage.radius;
    this.pan(-x, -y);
    this.distance = distance;
    this.pan(x, y);
  }

  // Returns where a point is seen: to the right and down in heights of the view, and its distance ahead.
  project(point) {
    const offset = combine([1, point], [-1, this.target]);
    const [right, up, back] = this.axes().map((axis) => dotProduct(axis, offset));
    const ahead = this.distance - back, height = 2 * ahead * Math.tan(FIELD_OF_VIEW / 2);
    return [right / height, -up / height, ahead];
  }

  // Returns plotly's camera, whose unit is the side of the box that is centred on the stage.
  layout(side) {
    const [, up, back] = this.axes(), named = ([x, y, z]) => ({ x, y, z });
    const center = combine([1 / side, this.target], [-1 / side, this.stage.center]);
    return { center: named(center), eye: named(combine([1, center], [this.distance / side, back])), up: named(up) };
  }
}

class StageView {
  constructor(container, stage) {
    this.stage = stage;
    this.camera = new Camera(stage);
    this.meshes = meshesByColor(stage.parts);
    this.side = 8 * stage.radius; // plotly draws nothing outside its box.

    container.classList.add("stage");
    this.plot = container.appendChild(document.createElement("div"));
    this.overlay = container.appendChild(document.createElementNS(SVG, "svg"));
    this.overlay.setAttribute("viewBox", "-0.005 -0.5 0.01 1"); // So narrow that its height sets the scale.
    const handle = container.appendChild(document.createElement("div"));
    handle.className = "handle";
    handle.textContent = "Drag: turn · Shift-drag: pan · Ctrl-scroll: zoom · Double-click: reset";
    this.listen(handle);
  }

  // Draws a frame: { poses, arrows, paths }. Of several that arrive before the next paint, only the last is drawn.
  show(frame) {
    this.frame = frame;
    this.pending ??= plotlyLoaded().then(() => new Promise(requestAnimationFrame)).then(() => {
      this.pending = null;
      this.drawArrows();
      return Plotly.react(this.plot, this.traces(this.frame), this.layout(), { displayModeBar: false, responsive: true });
    });
    return this.pending;
  }

  // How far the camera has moved with the link that it follows.
  get moved() {
    const { link, start } = this.stage.following ?? {};
    return start ? start.map((x, i) => this.frame.poses[12 * link + 4 * i + 3] - x) : [0, 0, 0];
  }

  // Returns the floors' grids, which keep up with the camera by whole cells.
  floor() {
    const { moved, stage: { floor, following } } = this, count = floor.length / 6;
    const shifts = (following?.cells ?? [[]]).map((edges) =>
      combine(...edges.map((edge) => [Math.round(dotProduct(edge, moved) / dotProduct(edge, edge)), edge])));
    const lines = Array.from({ length: count }, (_, i) => [0, 1].map((end) =>
      combine([1, pointAt(floor, 2 * i + end)], [1, shifts[Math.floor((i * shifts.length) / count)]])));
    return linesTrace(lines, { color: "#bcc3cb", width: 1.5 });
  }

  traces({ poses, paths }) {
    const style = ({ color, planned }) => ({ color, width: planned ? 2 : 4, dash: planned ? "dash" : "solid" });
    return [
      ...this.meshes.map((mesh) => meshTrace(mesh, poses)),
      this.floor(),
      ...paths.map((path) => linesTrace([path.points], style(path))),
    ].map((trace) => ({ ...trace, hoverinfo: "skip" }));
  }

  // Arrows are drawn over the shapes, since a contact's force lies inside the link that it acts on.
  drawArrows() {
    this.overlay.replaceChildren(...this.frame.arrows.flatMap(({ color, ends }) => {
      const [[x0, y0, ahead0], [x1, y1, ahead1]] = ends.map((end) => this.camera.project(combine([1, end], [-1, this.moved])));
      if (Math.min(ahead0, ahead1) <= 0) return [];
      const share = Math.min(0.35, 0.03 / Math.hypot(x1 - x0, y1 - y0)), dx = share * (x0 - x1), dy = share * (y0 - y1);
      const path = document.createElementNS(SVG, "path");
      path.setAttribute("d", `M${x0} ${y0}L${x1} ${y1}l${dx + 0.4 * dy} ${dy - 0.4 * dx}l${-0.8 * dy} ${0.8 * dx}L${x1} ${y1}`);
      path.style.color = color;
      return [path];
    }));
  }

  layout() {
    const [xaxis, yaxis, zaxis] = combine([1, this.stage.center], [1, this.moved]).map((x) => ({ visible: false, range: [x - this.side / 2, x + this.side / 2] }));
    const camera = this.camera.layout(this.side), aspectratio = { x: 1, y: 1, z: 1 };
    const scene = { xaxis, yaxis, zaxis, camera, aspectmode: "manual", aspectratio, dragmode: "orbit", hovermode: false };
    return { scene, margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, paper_bgcolor: "#f6f8fa" };
  }

  listen(handle) {
    const look = () => {
      if (!this.plot.data) return;
      this.drawArrows();
      Plotly.relayout(this.plot, { "scene.camera": this.camera.layout(this.side) });
    };
    handle.onpointerdown = (event) => handle.setPointerCapture(event.pointerId);
    handle.oncontextmenu = (event) => event.preventDefault();
    handle.onpointermove = (event) => {
      if (!handle.hasPointerCapture(event.pointerId)) return;
      const move = event.buttons === 1 && !event.shiftKey ? "turn" : "pan";
      this.camera[move](event.movementX / handle.clientHeight, event.movementY / handle.clientHeight);
      look();
    };
    // A pinch on a touchpad arrives as Ctrl and the wheel. The wheel alone scrolls the page.
    handle.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const { clientWidth: width, clientHeight: height } = handle;
      const factor = Math.exp(Math.max(-0.3, Math.min(0.3, event.deltaY / 100)));
      this.camera.zoom(factor, (event.offsetX - width / 2) / height, (event.offsetY - height / 2) / height);
      look();
    }, { passive: false });
    handle.ondblclick = () => {
      this.camera.reset();
      look();
    };
  }
}
