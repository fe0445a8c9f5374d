// Triangles with a depth buffer, drawn pixel by pixel, so that a replay needs no WebGL.

class Raster {
  constructor(width, height) {
    Object.assign(this, { width, height, image: new ImageData(width, height) });
    this.pixels = new Uint32Array(this.image.data.buffer);
    this.nearness = new Float32Array(width * height);
  }

  clear(rgb) {
    this.pixels.fill(Raster.pack(rgb, 1));
    this.nearness.fill(0);
  }

  static pack([r, g, b], light) {
    return 0xff000000 | ((255 * b * light) << 16) | ((255 * g * light) << 8) | (255 * r * light);
  }

  // Each corner is [x, y, 1 / depth, light]. `shades` holds the packed colour for 256 lights.
  triangle(a, b, c, shades) {
    if (a[1] > b[1]) [a, b] = [b, a];
    if (b[1] > c[1]) [b, c] = [c, b];
    if (a[1] > b[1]) [a, b] = [b, a];
    const bx = b[0] - a[0], by = b[1] - a[1], cx = c[0] - a[0], cy = c[1] - a[1];
    const area = bx * cy - cx * by;
    if (!(Math.abs(area) > 1e-9)) return;
    const bn = b[2] - a[2], cn = c[2] - a[2], bl = b[3] - a[3], cl = c[3] - a[3];
    const nearX = (bn * cy - cn * by) / area, nearY = (cn * bx - bn * cx) / area;
    const lightX = (bl * cy - cl * by) / area, lightY = (cl * bx - bl * cx) / area;
    const { width, height, pixels, nearness } = this;
    for (let y = Math.max(0, Math.ceil(a[1])); y < c[1] && y < height; y++) {
      const down = y - a[1], long = a[0] + (cx * down) / cy;
      const short = y < b[1] ? a[0] + (bx * down) / by : b[0] + ((cx - bx) * (y - b[1])) / (cy - by);
      const end = Math.min(width, Math.max(long, short));
      for (let x = Math.max(0, Math.ceil(Math.min(long, short))); x < end; x++) {
        const near = a[2] + nearX * (x - a[0]) + nearY * down, at = y * width + x;
        if (near <= nearness[at]) continue;
        nearness[at] = near;
        pixels[at] = shades[(255 * (a[3] + lightX * (x - a[0]) + lightY * down)) & 255];
      }
    }
  }

  // A line that nearer triangles hide.
  line(a, b, thickness, shades) {
    const scale = thickness / 2 / Math.hypot(b[0] - a[0], b[1] - a[1]);
    const dx = (b[1] - a[1]) * scale, dy = (a[0] - b[0]) * scale;
    const side = (p, sign) => [p[0] + sign * dx, p[1] + sign * dy, p[2], 1];
    this.triangle(side(a, 1), side(b, 1), side(b, -1), shades);
    this.triangle(side(a, 1), side(b, -1), side(a, -1), shades);
  }

  static shades(rgb) {
    return Int32Array.from({ length: 256 }, (_, light) => Raster.pack(rgb, light / 255));
  }
}

// Returns a normal for each corner of each face: smooth on curves, and the face's own at an edge.
function cornerNormals(vertices, faces) {
  const unit = (v) => v.map((x) => x / (Math.hypot(...v) || 1));
  const sums = Array.from({ length: vertices.length / 3 }, () => [0, 0, 0]), flat = [];
  for (let f = 0; f < faces.length; f += 3) {
    const edge = (k) => [0, 1, 2].map((i) => vertices[3 * faces[f + k] + i] - vertices[3 * faces[f] + i]);
    const u = edge(1), v = edge(2);
    const normal = unit([u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]]);
    flat.push(normal);
    for (let k = 0; k < 3; k++) normal.forEach((x, i) => (sums[faces[f + k]][i] += x));
  }
  const smooth = sums.map(unit), normals = new Float32Array(3 * faces.length);
  faces.forEach((vertex, corner) => {
    const own = flat[Math.floor(corner / 3)], shared = smooth[vertex];
    const agree = own[0] * shared[0] + own[1] * shared[1] + own[2] * shared[2] > 0.92;
    normals.set(agree ? shared : own, 3 * corner);
  });
  return normals;
}
