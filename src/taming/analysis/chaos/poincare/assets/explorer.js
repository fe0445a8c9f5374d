"use strict";
// The explorer: a click on the section chooses an orbit, which then plays and is tested for chaos.

const MOST_STEPS_PER_FRAME = 1000, TRAIL_STEPS = 900, TEST_MILLISECONDS_PER_FRAME = 25;

function crossing(i) {
  const width = 2 + DATA.states.length, m = DATA.parameters.length, first = DATA.values.length > m ? i * m : 0;
  const [t, pace, ...y] = DATA.rows.subarray(i * width, (i + 1) * width);
  return { state: { t, y, p: DATA.values.subarray(first, first + m) }, pace };
}

// Returns the points to draw: the mechanism's, or else the one that moves in the section's plane.
function figure(state) {
  if (!DATA.linkage) return [inPlane(state)];
  const { axes, view } = DATA.linkage, flat = SYSTEM.positions(state.t, state.y, state.p);
  return Array.from({ length: flat.length / axes }, (_, i) => view.map((axis) => flat[i * axes + axis]));
}

// Draws a path, with a gap wherever it jumps by more than `jump` pixels, as an angle does after a turn.
function line(pen, path, color, width, jump = Infinity) {
  pen.beginPath();
  path.forEach(([x, y], i) => (i && Math.hypot(x - path[i - 1][0], y - path[i - 1][1]) < jump ? pen.lineTo(x, y) : pen.moveTo(x, y)));
  Object.assign(pen, { strokeStyle: color, lineWidth: width, lineJoin: "round" });
  pen.stroke();
}

class Explorer {
  constructor() {
    this.points = Array.from(DATA.run, (_, i) => inPlane(crossing(i).state));
    this.section = new Section(this.points, (i) => {
      element("missed").hidden = i >= 0;
      if (i >= 0) this.choose(i);
    });
    element("reset").onclick = () => this.section.reset();
    element("pause").onclick = () => this.pause(!this.paused);
    this.tick(0, 0);
  }

  choose(i) {
    const { state, pace } = crossing(i), run = DATA.run[i];
    Object.assign(this, { run, orbit: new Orbit(SYSTEM.rate, state, pace, 1e-12), test: new ChaosTest(state, pace), trail: [], bounds: this.section.whole });
    this.section.mark([
      [this.points.filter((_, j) => DATA.run[j] === run), 2.5, INK, "#fff"],
      [this.orbit.crossings, 4, "transparent", RED],
      [[this.points[i]], 5, RED, INK],
    ]);
    element("pause").disabled = false;
    this.pause(false);
  }

  pause(paused) {
    this.paused = paused;
    element("pause").textContent = paused ? "Play" : "Pause";
  }

  tick(now, before) {
    if (this.test?.progress < 1) {
      this.test.work(TEST_MILLISECONDS_PER_FRAME);
      [element("verdict").textContent, element("evidence").textContent] = this.test.report();
    }
    if (this.orbit && !this.paused && now > before) {
      this.advance(Math.min((now - before) / 1000, 0.1) * element("speed").value);
      this.drawMotion();
      this.showState();
    }
    requestAnimationFrame((next) => this.tick(next, now));
  }

  advance(span) {
    const { orbit, trail } = this, known = orbit.crossings.length;
    for (let i = 0; i < MOST_STEPS_PER_FRAME && span > 0 && !orbit.lost; i++) {
      span -= orbit.step(Math.min(span, orbit.pace / 3));
      trail.push(figure(orbit.state).at(-1));
    }
    trail.splice(0, trail.length - TRAIL_STEPS);
    if (orbit.crossings.length > known) this.section.mark(this.section.marks);
    if (orbit.lost) this.pause(true);
  }

  drawMotion() {
    const pen = cleared(element("motion")), size = element("motion").clientWidth, reach = DATA.linkage?.reach;
    // Between its crossings an orbit may leave the section's range, so this view grows with it.
    this.bounds = this.bounds.map((ends, axis) => [Math.min, Math.max].map((extreme) => extreme(...ends, ...this.trail.map((x) => x[axis]))));
    const pixel = between(reach ? [[-reach, reach], [-reach, reach]] : this.bounds, [[16, size - 16], [size - 16, 16]]);
    const joints = figure(this.orbit.state).map(pixel);
    line(pen, this.trail.map(pixel), `${RED}66`, 1.2, size / 2);
    for (const [a, b] of DATA.linkage?.bars ?? []) line(pen, [joints[a], joints[b]], INK, 2.5);
    joints.forEach((joint, i) => (i || joints.length < 2 ? dot(pen, joint, 7, RED, INK) : dot(pen, joint, 3, INK, INK)));
  }

  showState() {
    const { t, y, p } = this.orbit.state;
    element("readout").replaceChildren(...[
      ["run", this.run],
      ...DATA.swept.map((i) => [DATA.parameters[i], Number(p[i].toPrecision(6))]),
      ["t", withUnit(t.toFixed(3), DATA.timeUnit)],
      ...DATA.states.map(([name, unit], i) => [name, withUnit(y[i].toFixed(4), unit)]),
      ...(SYSTEM.energy ? [["energy", withUnit(SYSTEM.energy(t, y, p)[0].toFixed(6), DATA.energyUnit)]] : []),
    ].map(tableRow));
  }
}

let explorer;
whenPainted(() => (explorer = new Explorer()).section.draw());
