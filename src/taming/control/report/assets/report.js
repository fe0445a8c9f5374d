"use strict";
// The report: one clock for the replay, the readings and the charts. It always stands on a sample.

// Returns a value to four significant digits, and to at least two decimals.
function reading(value, unit) {
  const size = Math.abs(value), decimals = Math.max(2, 3 - Math.floor(Math.log10(size || 1)));
  return withUnit(size && (size < 1e-4 || size >= 1e7) ? value.toExponential(2) : value.toFixed(decimals), unit);
}

const seconds = (t) => String(Number(t.toPrecision(10)));
const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

class Report {
  constructor({ stage, runs, rows, hasGoal, logarithmic }) {
    const isContact = (row) => row.panels[0].kind === "contact";
    Object.assign(this, { runs, rows: rows.filter((row) => !isContact(row)), contacts: rows.find(isContact), time: 0, playing: null, isZoomed: false, hasReplay: false });
    this.longest = runs.reduce((a, b) => (b.t.at(-1) > a.t.at(-1) ? b : a));
    this.end = this.longest.t.at(-1);
    this.span = [0, this.end || 1];
    this.view = new StageView(element("view"), stage);
    this.errorName = hasGoal ? "error" : "drift";

    element("position").checked = !hasGoal;
    element("error").checked = hasGoal || runs.length > 1 || this.rows.some((row) => row.panels.length === 1);
    element("error").nextSibling.textContent = hasGoal ? "Error" : "Drift";
    element("logarithmic").checked = logarithmic;
    element("logarithmic").nextSibling.textContent = `Logarithmic ${this.errorName}`;
    const curves = rows.flatMap((row) => row.panels).flatMap((panel) => panel.curves);
    element("measured").parentNode.hidden = !curves.some((curve) => curve.style === "measured");
    element("contact").parentNode.hidden = !this.contacts;
    element("measured").checked = runs.length === 1;
    element("shown").append(...runs.map((run) => new Option(run.label)));
    element("shown").hidden = element("runs").hidden = runs.length === 1;
    this.switches = runs.map((run, index) => this.addSwitch(run, index));
    this.charts = rows.flatMap((row) => this.addRow(row));
    this.listen();
  }

  // The readings need no library, so they come first. The replay follows, and then the charts, one to a paint.
  async open() {
    try {
      await this.refresh(Number(element("time").value));
    } finally {
      await painted();
      this.hasReplay = true;
      for (const chart of this.charts) if (chart.draw()) await painted();
    }
  }

  get shown() {
    return element("shown").selectedIndex;
  }

  addSwitch({ label, color }, index) {
    const box = create("input", { type: "checkbox", checked: true, autocomplete: "off" });
    const name = create("label"), only = create("button", { textContent: "only", title: "Show this run alone. Press again for all." });
    name.style.borderColor = box.style.accentColor = color;
    name.append(box, label);
    only.onclick = () => {
      const isAlone = this.switches.every((other) => other.checked === (other === box));
      for (const other of this.switches) other.checked = isAlone || other === box;
      element("shown").selectedIndex = index;
      this.refresh();
    };
    element("runs").appendChild(create("span")).append(name, only);
    return box;
  }

  addRow({ name, held, panels }) {
    const details = element("charts").appendChild(create("details", { open: !held }));
    details.appendChild(create("summary")).append(create("b", { textContent: name }), held && ` ${held}`);
    const row = details.appendChild(create("div", { className: "row" }));
    return panels.map((panel) => new Chart(row, panel, this));
  }

  listen() {
    const slider = element("time"), clock = element("clock");
    slider.oninput = () => this.seek(Number(slider.value));
    slider.onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key], t = this.samples(this.time);
      if (!step) return;
      event.preventDefault();
      this.seek(t[nearest(t, this.time) + step] ?? this.time);
    };
    clock.onfocus = () => this.play(false);
    clock.onchange = () => {
      const typed = parseFloat(clock.value.replace(",", "."));
      this.seek(Number.isNaN(typed) ? this.time : typed);
    };
    element("play").onclick = () => this.play(!this.playing);
    element("shown").onchange = element("toolbar").onchange = () => this.refresh();
    element("whole").onclick = () => this.zoom(null);
    // On Back, the browser puts the slider where it was, and sends no event for that.
    addEventListener("pageshow", () => setTimeout(slider.oninput));
  }

  isDrawn({ run, style }) {
    if (!this.switches[run].checked) return false;
    return style === "solid" || (style === "goal" ? run === this.shown : element("measured").checked);
  }

  // Returns the times that the clock may stand on: the replayed run's, and after its end the longest run's.
  samples(time) {
    const { t } = this.runs[this.shown];
    return time > t.at(-1) ? this.longest.t : t;
  }

  seek(time) {
    this.play(false);
    return this.moveTo(time);
  }

  moveTo(wanted) {
    const t = this.samples(wanted), time = (this.time = t[nearest(t, wanted)]);
    const run = this.runs[this.shown], frame = nearest(run.t, time), hasEnded = time > run.t.at(-1);
    element("time").value = time;
    element("clock").value = seconds(time);
    element("ended").hidden = !hasEnded;
    element("ended").textContent = hasEnded ? `This run ${run.ending}. The view shows its last pose.` : "";
    element("readings").replaceChildren(...(hasEnded ? [] : this.readings(frame).map(tableRow)));
    const force = this.contacts?.panels[0].curves.find((curve) => curve.run === this.shown)?.y[frame];
    element("pressing").hidden = hasEnded || force === undefined;
    element("pressing").textContent = `Normal force of all contacts: ${reading(force ?? 0, "N")}`;
    for (const chart of this.charts) chart.mark(time);
    const paths = this.runs.flatMap(({ t, motion }, index) => motion.tracks
      .filter((track) => (track.planned ? index === this.shown : this.switches[index].checked))
      .map((track) => pathOf(track, nearest(t, time))));
    return this.view.show({ ...frameOf(run.motion, frame), paths });
  }

  readings(frame) {
    const columns = [["position", "solid"], ["error", "solid"], ["torque", "solid"], ["torque", "measured"]];
    const cell = (panels, [kind, style]) => {
      const panel = panels.find((x) => x.kind === kind);
      const curve = panel?.curves.find((x) => x.run === this.shown && x.style === style);
      if (!panel && kind === "torque" && style === "solid" && panels[0].kind === "position") return "passive";
      if (!curve) return panel && style === "measured" ? "no sensor" : "";
      // Only errors are of interest far below a hundredth.
      return kind === "error" || Math.abs(curve.y[frame]) >= 1e7
        ? reading(curve.y[frame], panel.unit)
        : withUnit(curve.y[frame].toFixed(2).replace(/^-(?=0\.00)/, ""), panel.unit);
    };
    const header = ["", "position", this.errorName, "commanded", "measured"];
    return [header, ...this.rows.map(({ name, panels }) => [name, ...columns.map((column) => cell(panels, column))])];
  }

  // Shows the values of a chart's curves at the time under the pointer.
  tip({ clientX, clientY }, pointed, { curves, panel }) {
    const tip = element("tip");
    tip.hidden = pointed === null;
    if (tip.hidden) return;
    const samples = this.samples(pointed), time = samples[nearest(samples, pointed)];
    tip.replaceChildren(tableRow([`${seconds(time)} s`, panel.quantity]), ...curves.map(({ run, y, style }) => {
      const { t, label, color, ending } = this.runs[run], i = nearest(t, time);
      const when = seconds(t[i]) === seconds(time) ? "" : ` at ${seconds(t[i])} s`;
      const name = { solid: label, goal: "goal", measured: `${label}, measured` }[style];
      const row = tableRow([name, time > t.at(-1) ? ending : reading(y[i], panel.unit) + when]);
      row.cells[0].style.borderLeft = `4px solid ${style === "goal" ? INK : color}`;
      return row;
    }));
    const { width, height } = tip.getBoundingClientRect();
    tip.style.left = `${clientX + width + 32 < innerWidth ? clientX + 14 : Math.max(0, clientX - width - 14)}px`;
    tip.style.top = `${Math.min(clientY + 14, innerHeight - height)}px`;
  }

  // Shows this span of time in every chart, or with null the whole of it.
  zoom(span) {
    this.span = span ?? [0, this.end || 1];
    this.isZoomed = Boolean(span);
    element("whole").disabled = !span;
    for (const chart of this.charts) {
      if (!span) chart.ownRange = null;
      chart.mark(this.time);
      chart.refresh();
    }
  }

  // Follows the controls: the charts refit their axes to what is now drawn.
  refresh(time = this.time) {
    for (const chart of this.charts) {
      chart.box.hidden = !element(chart.panel.kind).checked;
      chart.ownRange = null;
      chart.refresh();
    }
    for (const row of element("charts").children) row.hidden = !row.querySelector(".chart:not([hidden])");
    return this.moveTo(time);
  }

  play(on) {
    cancelAnimationFrame(this.playing);
    this.playing = null;
    element("play").textContent = on ? "Pause" : "Play";
    if (!on) return;
    let time = this.time < this.end ? this.time : 0, before = performance.now();
    const tick = () => {
      time += ((performance.now() - before) / 1000) * element("speed").value;
      before = performance.now();
      this.moveTo(time);
      if (time < this.end) this.playing = requestAnimationFrame(tick); else this.play(false);
    };
    tick();
  }
}

let report;
whenPainted(() => (report = new Report(readData())).open());
