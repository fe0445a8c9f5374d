"use strict";
// One chart of the report, drawn by plotly, which is given numbers and none of the user's text.

const MARGIN = { l: 58, r: 10, t: 19, b: 20 }, BUCKETS = 400, INK = "#1a1a1a";

// Returns the index of the time in `t` that is nearest to `time`.
function nearest(t, time) {
  let low = 0, high = t.length - 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((t[middle] + t[middle + 1]) / 2 < time) low = middle + 1; else high = middle;
  }
  return low;
}

// Returns the samples to draw between two times: the lowest and the highest of each stretch, and the ends.
function envelope(t, y, [from, to]) {
  const first = Math.max(nearest(t, from) - 1, 0), last = Math.min(nearest(t, to) + 1, t.length - 1);
  const width = Math.ceil((last - first + 1) / BUCKETS), kept = new Set([first]);
  for (let start = first; start <= last; start += width) {
    let low = start, high = start;
    for (let i = start; i < start + width && i <= last; i++) {
      if (y[i] < y[low]) low = i;
      if (y[i] > y[high]) high = i;
    }
    kept.add(Math.min(low, high)).add(Math.max(low, high));
  }
  return [...kept.add(last)];
}

function linearRange(values, finest) {
  const low = values.reduce((a, b) => Math.min(a, b)), high = values.reduce((a, b) => Math.max(a, b));
  const margin = Math.max(0.06 * (high - low), (finest - (high - low)) / 2, 1e-6 * Math.abs(high));
  return [low - margin, high + margin];
}

// Returns powers of ten, from two decades under the smallest curve's peak to just over the largest.
function logarithmicRange(curves, finest) {
  const peaks = curves.map((values) => Math.log10(Math.max(...values) || finest));
  return [Math.min(...peaks) - 2, Math.max(...peaks) + 0.2];
}

// `report` gives the runs, the span of time, the controls' state, and what to do on a zoom, a click and a hover.
class Chart {
  constructor(parent, panel, report) {
    Object.assign(this, { panel, report, stale: true, inView: false, ownRange: null });
    this.box = parent.appendChild(Object.assign(document.createElement("div"), { className: `chart ${panel.kind}` }));
    [this.plot, this.title, this.cursor] = ["plot", "title", "cursor"].map((className) =>
      this.box.appendChild(Object.assign(document.createElement("div"), { className })));
    this.title.style.left = `${MARGIN.l}px`;
    Object.assign(this.cursor.style, { top: `${MARGIN.t}px`, bottom: `${MARGIN.b}px` });

    // Only the charts in view are drawn, so the page opens as fast for thirty joints as for three.
    new IntersectionObserver((entries) => {
      this.inView = entries.at(-1).isIntersecting;
      this.draw();
    }).observe(this.box);
    new ResizeObserver(() => this.refresh()).observe(this.box);
    this.box.onclick = (event) => this.timeAt(event) !== null && report.seek(this.timeAt(event));
    this.box.onpointermove = (event) => report.tip(event, this.timeAt(event), this);
    this.box.onpointerleave = (event) => report.tip(event, null, this);
  }

  get curves() {
    return this.panel.curves.filter((curve) => this.report.isDrawn(curve));
  }

  // Returns the time under the pointer, or null outside the axes.
  timeAt({ clientX }) {
    const { left, width } = this.box.getBoundingClientRect(), [from, to] = this.report.span;
    const share = (clientX - left - MARGIN.l) / (width - MARGIN.l - MARGIN.r);
    return share >= 0 && share <= 1 ? from + share * (to - from) : null;
  }

  mark(time) {
    const [from, to] = this.report.span, share = (time - from) / (to - from);
    this.cursor.hidden = share < 0 || share > 1;
    this.cursor.style.left = `calc(${MARGIN.l}px + ${share} * (100% - ${MARGIN.l + MARGIN.r}px))`;
  }

  refresh() {
    this.stale = true;
    this.draw();
  }

  // Returns whether there was anything to draw.
  draw() {
    if (!this.stale || !this.inView || !this.box.clientWidth || !this.report.hasReplay) return false;
    this.stale = false;
    const { kind, quantity, unit } = this.panel, isNew = !this.plot.data;
    const logarithmic = kind === "error" && element("logarithmic").checked;
    const traces = this.curves.map((curve) => this.trace(curve, logarithmic));
    const peak = Math.max(...traces.map(({ y }) => Math.max(...y)));
    const ceiling = !this.report.isZoomed && !this.ownRange && peak > (this.panel.ceiling ?? Infinity) ? this.panel.ceiling : Infinity;
    const cut = ceiling < peak ? `, with peaks of up to ${reading(peak, unit)} cut off until you zoom` : "";
    this.title.textContent = `${logarithmic ? `|${quantity}|` : quantity} [${unit}]${cut}`;
    Plotly.react(this.plot, traces, this.layout(traces, logarithmic, ceiling), { displayModeBar: false, doubleClick: false, showTips: false, showAxisRangeEntryBoxes: false });
    if (!isNew) return true;
    this.plot.on("plotly_relayout", (change) => this.zoomed(change));
    this.plot.on("plotly_doubleclick", () => this.report.zoom(null));
    return true;
  }

  trace({ run, y, style }, logarithmic) {
    const { t, color } = this.report.runs[run], rows = envelope(t, y, this.report.span);
    const lines = { solid: { color, width: 1.4 }, measured: { color, width: 5 }, goal: { color: INK, width: 1, dash: "dash" } };
    return {
      x: rows.map((i) => t[i]),
      y: rows.map((i) => (logarithmic ? Math.abs(y[i]) : y[i])),
      mode: rows.length < 60 && style === "solid" ? "lines+markers" : "lines",
      line: lines[style],
      marker: { size: 4 },
      opacity: style === "measured" ? 0.25 : 1,
    };
  }

  layout(traces, logarithmic, ceiling) {
    const { span } = this.report, { finest, limits } = this.panel;
    const seen = traces.filter(({ x }) => x.at(-1) >= span[0]).map(({ y }) => y);
    // A limit stretches the axis only while a curve in view comes near it.
    const values = seen.flat().map((y) => Math.min(y, ceiling)), near = limits.filter((limit) => values.some((y) => y / limit > 0.8));
    const fitted = !seen.length ? [0, 1] : logarithmic ? logarithmicRange(seen, finest) : linearRange([...values, ...near], finest);
    const axis = { gridcolor: "#ebebeb", linecolor: "#ccc", mirror: true, zeroline: false, exponentformat: "e" };
    const line = { color: INK, width: 1, dash: "dot" };
    return {
      width: this.box.clientWidth,
      height: this.box.clientHeight,
      margin: { ...MARGIN, autoexpand: false },
      font: { family: "system-ui, sans-serif", size: 11, color: "#5c5c5c" },
      showlegend: false,
      hovermode: false,
      xaxis: { ...axis, range: [...span], ticksuffix: " s", nticks: 6, tickangle: 0, exponentformat: "none" },
      yaxis: { ...axis, range: this.ownRange ?? fitted, nticks: 6, ...(logarithmic ? { type: "log", minorloglabels: "none", exponentformat: "power", minexponent: 0 } : { type: "linear", minexponent: Math.max(...fitted.map(Math.abs)) > 1 ? 5 : 3 }) },
      shapes: limits.map((y) => ({ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line })),
    };
  }

  // A drag along the time axis zooms every chart, and each refits its values. Any other also sets this one's own range.
  zoomed(change) {
    const [span, values] = ["xaxis", "yaxis"].map((axis) => [0, 1].map((end) => change[`${axis}.range[${end}]`]));
    if (values.some(Number.isFinite)) this.ownRange = [...this.plot.layout.yaxis.range];
    if (span.some(Number.isFinite)) this.report.zoom([...this.plot.layout.xaxis.range]);
  }
}
