"use strict";
// The section's chart. plotly has the axes, the colour bar and the zoom, and is given none of the user's text.
// The crossings are on a canvas, which needs no WebGL, and the marks of the chosen orbit on another.

const RED = "#e8262b", INK = "#1a1a1a";

const between = (from, to) => (point) =>
  point.map((x, i) => to[i][0] + ((x - from[i][0]) / (from[i][1] - from[i][0])) * (to[i][1] - to[i][0]));

function cleared(canvas) {
  const pen = canvas.getContext("2d");
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

function dot(pen, [x, y], radius, fill, stroke) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: fill, strokeStyle: stroke, lineWidth: 1.3 });
  pen.fill();
  pen.stroke();
}

// `onClick` is given the index of the crossing under a left click inside the axes, or -1.
class Section {
  constructor(points, onClick) {
    Object.assign(this, { points, onClick, plot: element("section"), marks: [] });
    this.margin = { l: 78, r: DATA.scale ? 110 : 10, t: 10, b: 46 };
    this.view = this.whole = [0, 1].map((axis) => {
      const low = points.reduce((a, x) => Math.min(a, x[axis]), Infinity);
      const high = points.reduce((a, x) => Math.max(a, x[axis]), -Infinity);
      const pad = 0.02 * (high - low) || 1;
      return points.length ? [low - pad, high + pad] : [0, 1];
    });
  }

  async draw() {
    const [xaxis, yaxis] = this.whole.map((range) => ({ range: [...range], showgrid: false, zeroline: false, linecolor: "#999", mirror: true, ticks: "outside", exponentformat: "e" }));
    const font = { family: "system-ui, sans-serif", size: 12, color: INK };
    const layout = { xaxis, yaxis, font, margin: { ...this.margin, autoexpand: false }, dragmode: "pan", hovermode: false, showlegend: false };
    const config = { displayModeBar: false, scrollZoom: true, doubleClick: false, responsive: true, showTips: false, showAxisRangeEntryBoxes: false };
    this.paint();
    await plotlyLoaded();
    await Plotly.newPlot(this.plot, this.colorBar(), layout, config);
    for (const event of ["plotly_relayouting", "plotly_relayout"]) this.plot.on(event, (change) => this.follow(change));
    this.listen();
  }

  // Draws the crossings: the fewer are in view, the larger.
  paint() {
    const pen = cleared(element("crossings")), pixel = between(this.view, this.frame);
    const seen = this.points.flatMap((point, i) => (this.isInView(point) ? i : []));
    const size = Math.min(Math.max(300 / Math.sqrt(seen.length), 1.1), 5);
    for (const i of seen) {
      const [x, y] = pixel(this.points[i]);
      pen.fillStyle = DATA.palette[DATA.shade[i]];
      pen.fillRect(x - size / 2, y - size / 2, size, size);
    }
    this.mark(this.marks);
  }

  colorBar() {
    if (!DATA.scale) return [];
    const [cmin, cmax] = DATA.scale, colorscale = DATA.palette.map((color, i, all) => [i / (all.length - 1), color]);
    const colorbar = { thickness: 14, x: 1, xpad: 12, ypad: 0, outlinewidth: 0, exponentformat: "e" };
    return [{ x: [null], y: [null], mode: "markers", marker: { color: [cmin], cmin, cmax, colorscale, colorbar } }];
  }

  isInView(point) {
    return point.every((x, i) => x >= this.view[i][0] && x <= this.view[i][1]);
  }

  follow(change) {
    this.view = ["xaxis", "yaxis"].map((axis, i) => [0, 1].map((end) => change[`${axis}.range[${end}]`] ?? change[`${axis}.range`]?.[end] ?? this.view[i][end]));
    this.painting ??= requestAnimationFrame(() => {
      this.painting = null;
      this.paint();
    });
  }

  reset() {
    if (this.plot.data) Plotly.relayout(this.plot, { "xaxis.range": [...this.whole[0]], "yaxis.range": [...this.whole[1]] });
  }

  // Returns the pixels at the two ends of each axis.
  get frame() {
    const { l, r, t, b } = this.margin;
    return [[l, this.plot.clientWidth - r], [this.plot.clientHeight - b, t]];
  }

  // Draws marks over the crossings. Each is a list of points, a radius, a fill and a stroke.
  mark(marks) {
    this.marks = marks;
    const pen = cleared(element("marks")), pixel = between(this.view, this.frame);
    for (const [points, ...look] of marks) {
      for (const point of points) if (this.isInView(point)) dot(pen, pixel(point), ...look);
    }
  }

  // plotly covers the page while a button is down, so the release is heard on the window.
  listen() {
    const place = ({ clientX, clientY }) => {
      const { left, top } = this.plot.getBoundingClientRect();
      return [clientX - left, clientY - top];
    };
    this.plot.addEventListener("pointerdown", (down) => {
      const from = place(down);
      if (down.button !== 0 || down.ctrlKey || !this.isInView(between(this.frame, this.view)(from))) return;
      const release = (up) => Math.hypot(...place(up).map((x, i) => x - from[i])) < 5 && this.onClick(this.nearest(from));
      addEventListener("pointerup", release, { once: true });
    });
  }

  nearest([x, y]) {
    const pixel = between(this.view, this.frame);
    let best = -1, least = 25;
    this.points.forEach((point, i) => {
      const [u, v] = pixel(point), distance = Math.hypot(u - x, v - y);
      if (distance < least && this.isInView(point)) [best, least] = [i, distance];
    });
    return best;
  }
}
