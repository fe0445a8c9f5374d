"use strict";
// The motion from a crossing, and a test of it for chaos. SYSTEM has the equations as functions of (t, y, p).

const DATA = readData();

// Returns the state one step later by DOP853, the study's own method, and the step's estimated error.
// Where the equations fail, both are NaN.
function stepped(rate, { t, y, p }, h) {
  const { nodes, weights, errors } = DATA.tableau, k = [];
  const slope = (row, i) => {
    let sum = 0;
    for (let j = 0; j < row.length; j++) sum += row[j] * k[j][i];
    return sum;
  };
  const stage = (row) => y.map((x, i) => x + h * slope(row, i));
  for (let i = 0; i < nodes.length; i++) k.push(rate(t + nodes[i] * h, stage(weights[i]), p) ?? y.map(() => NaN));
  const [fifth, third] = errors.map((row) => y.reduce((sum, x, i) => sum + (slope(row, i) / (1 + Math.abs(x))) ** 2, 0));
  return { t: t + h, y: stage(weights.at(-1)), p, error: (h * fifth) / Math.sqrt(fifth + 0.01 * third + 1e-300) };
}

function inPlane({ t, y, p }) {
  const turn = 2 * Math.PI;
  const wrapped = y.map((x, i) => (DATA.angles.includes(i) ? x - turn * Math.round(x / turn) : x));
  return [SYSTEM.x(t, wrapped, p)[0], SYSTEM.y(t, wrapped, p)[0]];
}

function side({ t, y, p }) {
  const g = SYSTEM.surface(t, y, p)[0];
  return DATA.surface.period ? Math.floor(g / DATA.surface.period) : Number(g >= 0);
}

// `pace` is the mean step of the run that the start belongs to. An orbit is `lost` once no step is short enough.
class Orbit {
  constructor(rate, start, pace, tolerance) {
    Object.assign(this, { rate, start, state: start, pace, size: pace, tolerance, crossings: [], lost: false });
  }

  // Takes a step of at most this length, and returns its length. A start on the section is no crossing.
  step(longest) {
    const before = this.state;
    while (!(this.lost ||= this.size < 1e-9 * this.pace)) {
      const h = Math.min(this.size, longest), after = stepped(this.rate, before, h), error = after.error / this.tolerance;
      const proposed = h * (Math.min(Math.max(0.9 * error ** -0.125, 0.2), 5) || 0.2);
      this.size = error <= 1 && h < this.size ? this.size : proposed;
      if (!(error <= 1)) continue;
      const change = side(after) - side(before);
      if (change !== 0 && change * DATA.surface.direction >= 0 && before !== this.start) this.crossings.push(this.crossingWithin(before, h));
      this.state = after;
      return h;
    }
    return 0;
  }

  crossingWithin(state, h) {
    let low = 0, high = h;
    for (let i = 0; i < 30; i++) {
      const middle = (low + high) / 2;
      if (side(stepped(this.rate, state, middle)) === side(state)) low = middle; else high = middle;
    }
    return inPlane(stepped(this.rate, state, high));
  }
}

// Follows an orbit and a tangent vector, for Cincotta and Simó's MEGNO. Its mean over time tends to at most 2
// on a regular orbit, and grows as λt/2 on a chaotic one, so one threshold serves every system and unit of time.
class ChaosTest {
  static CROSSINGS = 300;
  static MOST_STEPS = 30000;

  constructor(start, pace) {
    const direction = start.y.map((_, i) => Math.cos(1 + 2 * i)), length = Math.hypot(...direction);
    this.orbit = new Orbit(SYSTEM.tangent, { ...start, y: [...start.y, ...direction.map((x) => x / length)] }, pace, 1e-10);
    Object.assign(this, { n: start.y.length, steps: 0, growth: 0, weightedGrowth: 0, megnoSum: 0 });
  }

  get progress() {
    return this.orbit.lost ? 1 : Math.max(this.orbit.crossings.length / ChaosTest.CROSSINGS, this.steps / ChaosTest.MOST_STEPS);
  }

  // Works for about this many milliseconds.
  work(budget) {
    for (const deadline = performance.now() + budget; this.progress < 1 && performance.now() < deadline; ) {
      const { orbit } = this, h = orbit.step(3 * orbit.pace), age = orbit.state.t - orbit.start.t;
      const { y } = orbit.state, length = Math.hypot(...y.slice(this.n)), growth = Math.log(length);
      for (let i = this.n; i < y.length; i++) y[i] /= length;
      this.steps += 1;
      this.growth += growth;
      this.weightedGrowth += (age - h / 2) * growth;
      this.megnoSum += (2 * h * this.weightedGrowth) / age;
    }
  }

  // Returns a verdict, and the evidence for it.
  report() {
    if (this.progress < 1) return ["Testing this orbit…", `${Math.floor(100 * this.progress)} %`];
    const { lost, crossings, state, start } = this.orbit, span = state.t - start.t, megno = this.megnoSum / span;
    if (lost) return ["This orbit cannot be tested.", `It runs away, or its equations fail, at t = ${withUnit(state.t.toPrecision(4), DATA.timeUnit)}.`];
    const index = `The chaos indicator MEGNO, which tends to at most 2 on a regular orbit, is ${megno.toFixed(1)} after ${crossings.length} crossings.`;
    if (megno < 3) return ["This orbit looks regular.", index];
    // Neighbours also part exponentially from an orbit that itself grows so.
    const size = ({ y }) => 1 + Math.hypot(...y.filter((_, i) => i < this.n && !DATA.angles.includes(i)));
    if (Math.log(size(state) / size(start)) > this.growth / 2) return ["This orbit runs away.", "It grows exponentially, which is no chaos."];
    if (megno < 6) return ["This orbit may be weakly chaotic.", index];
    const exponent = withUnit((this.growth / span).toPrecision(2), DATA.timeUnit && `per ${DATA.timeUnit}`);
    return ["This orbit looks chaotic.", `Its largest Lyapunov exponent is about ${exponent}. ${index}`];
  }
}
