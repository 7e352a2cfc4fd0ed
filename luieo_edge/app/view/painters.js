// Applies a correction to a raw frame: in a shader, or in a script where there is no graphics hardware.

const VERTICES = "attribute vec2 p; varying vec2 at; void main() { at = vec2(p.x + 1., 1. - p.y) / 2.; gl_Position = vec4(p, 0, 1); }";
const PIXELS = `precision highp float;
varying vec2 at;
uniform sampler2D frame, gain, offset;
uniform mat4 colour;
uniform vec4 ranges;
uniform vec2 shares;
void main() {
  vec3 raw = texture2D(frame, at).bgr;
  vec3 mixed = clamp((vec4(raw, 1) * colour).xyz, 0., 1.);
  vec3 clear = (ranges.x + ranges.y * texture2D(gain, at).xyz) * mixed + ranges.z + ranges.w * texture2D(offset, at).xyz;
  gl_FragColor = vec4(mix(raw, clamp(clear, 0., 1.), at.x < shares.x ? shares.y : 0.).zyx, 1);
}`;
const SOFTWARE = /swiftshader|llvmpipe|softpipe|software|basic render/i; // These run a shader more slowly than the script.
const WIDTHS = [1920, 1280, 960, 640]; // The script draws at the first that it can keep up with.
const [SLOW_MS, JUDGED_FRAMES] = [20, 15];
const BLOCK = 4; // Pixels each way that share a gain and an offset.

const bytes = (maps) => Uint8Array.from(atob(maps.values), (letter) => letter.charCodeAt(0));

export function resize(canvas, width, height) {
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
}

export function painter(canvas) {
  const probe = document.createElement("canvas").getContext("webgl");
  const renderer = probe?.getParameter(probe.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL ?? probe.RENDERER);
  probe?.getExtension("WEBGL_lose_context")?.loseContext();
  return probe && !SOFTWARE.test(renderer) ? shader(canvas) : script(canvas);
}

function shader(canvas) {
  const gl = canvas.getContext("webgl", { preserveDrawingBuffer: true, antialias: false, depth: false, alpha: false });
  const program = gl.createProgram();
  for (const [kind, text] of [[gl.VERTEX_SHADER, VERTICES], [gl.FRAGMENT_SHADER, PIXELS]]) {
    const stage = gl.createShader(kind);
    gl.shaderSource(stage, text);
    gl.compileShader(stage);
    gl.attachShader(program, stage);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
  gl.bufferData(gl.ARRAY_BUFFER, new Float32Array([-1, -1, 3, -1, -1, 3]), gl.STATIC_DRAW);
  gl.enableVertexAttribArray(0);
  gl.vertexAttribPointer(0, 2, gl.FLOAT, false, 0, 0);
  gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
  gl.pixelStorei(gl.UNPACK_COLORSPACE_CONVERSION_WEBGL, gl.NONE);
  const uniform = (name) => gl.getUniformLocation(program, name);
  ["frame", "gain", "offset"].forEach((name, unit) => {
    gl.activeTexture(gl.TEXTURE0 + unit);
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    for (const axis of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, axis, gl.CLAMP_TO_EDGE);
    gl.uniform1i(uniform(name), unit);
  });
  canvas.addEventListener("webglcontextlost", () => location.reload());
  return {
    take(source, [width, height], { colour, maps }) {
      resize(canvas, width, height);
      gl.viewport(0, 0, width, height);
      gl.activeTexture(gl.TEXTURE0);
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, source);
      const values = bytes(maps);
      for (const half of [0, 1]) {
        gl.activeTexture(gl.TEXTURE1 + half);
        const part = values.subarray((half * values.length) / 2);
        gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGB, maps.side, maps.side, 0, gl.RGB, gl.UNSIGNED_BYTE, part);
      }
      gl.uniformMatrix4fv(uniform("colour"), false, [...colour, 0, 0, 0, 1]);
      gl.uniform4fv(uniform("ranges"), maps.ranges);
    },
    draw(split, strength) {
      gl.uniform2f(uniform("shares"), split, strength);
      gl.drawArrays(gl.TRIANGLES, 0, 3);
    },
  };
}

// For each block along a side: where the two nearest cells of the maps start, and the second one's share.
function between(pixels, side, stride) {
  return Array.from({ length: Math.ceil(pixels / BLOCK) }, (_, block) => {
    const at = Math.min(Math.max(((block + 0.5) * BLOCK * side) / pixels - 0.5, 0), side - 1);
    return [Math.floor(at) * stride, Math.ceil(at) * stride, at % 1];
  });
}

// Pixels are packed RGBA. `matrix` and `steps`, which holds three gains and three offsets a block, are BGR in 1024ths.
function correctRow(raw, clear, from, count, matrix, steps) {
  const [bb, bg, br, b1, gb, gg, gr, g1, rb, rg, rr, r1] = matrix;
  for (let i = from, end = from + count, at = 0; i < end; at += 6) {
    const blueGain = steps[at], greenGain = steps[at + 1], redGain = steps[at + 2];
    const blueOffset = steps[at + 3], greenOffset = steps[at + 4], redOffset = steps[at + 5];
    for (const stop = Math.min(i + BLOCK, end); i < stop; i++) {
      const pixel = raw[i], r = pixel & 255, g = (pixel >> 8) & 255, b = (pixel >> 16) & 255;
      const blue = level(Math.imul(level(Math.imul(bb, b) + Math.imul(bg, g) + Math.imul(br, r) + b1), blueGain) + blueOffset);
      const green = level(Math.imul(level(Math.imul(gb, b) + Math.imul(gg, g) + Math.imul(gr, r) + g1), greenGain) + greenOffset);
      const red = level(Math.imul(level(Math.imul(rb, b) + Math.imul(rg, g) + Math.imul(rr, r) + r1), redGain) + redOffset);
      clear[i] = red | (green << 8) | (blue << 16) | (255 << 24);
    }
  }
}

function level(value) {
  const whole = (value + 512) >> 10;
  return whole & ~255 ? (~whole >> 31) & 255 : whole;
}

function correct(raw, clear, { colour, maps }) {
  const [{ width, height }, values, { side, ranges }] = [raw, bytes(maps), maps];
  const [from, to] = [raw, clear].map(({ data }) => new Int32Array(data.buffer));
  const matrix = Int32Array.from(colour, (value, i) => Math.round(value * 1024 * (i % 4 === 3 ? 255 : 1)));
  const columns = between(width, side, 6);
  const [line, steps] = [new Float32Array(6 * side), new Int32Array(6 * columns.length)];
  between(height, side, 3 * side).forEach(([above, below, down], row) => {
    for (let i = 0; i < line.length; i++) {
      const half = i % 6 < 3 ? 0 : 1;
      const cell = (half * values.length) / 2 + Math.floor(i / 6) * 3 + (i % 3);
      const share = (values[above + cell] * (1 - down) + values[below + cell] * down) / 255;
      line[i] = (ranges[2 * half] + ranges[2 * half + 1] * share) * (half ? 255 * 1024 : 1024);
    }
    for (let block = 0; block < columns.length; block++) {
      const column = columns[block], left = column[0] | 0, right = column[1] | 0, across = column[2];
      for (let i = 0; i < 6; i++) steps[6 * block + i] = line[left + i] + across * (line[right + i] - line[left + i]);
    }
    for (let y = row * BLOCK; y < Math.min((row + 1) * BLOCK, height); y++) correctRow(from, to, y * width, width, matrix, steps);
  });
}

function script(canvas) {
  const context = canvas.getContext("2d", { willReadFrequently: true, alpha: false });
  let [raw, clear, rung, times] = [null, null, 0, []];
  function pace(milliseconds) {
    if (times.push(milliseconds) < JUDGED_FRAMES) return;
    const usual = times.sort((a, b) => a - b)[JUDGED_FRAMES >> 1];
    if (usual > SLOW_MS) rung = WIDTHS.findIndex((width, i) => width < canvas.width || i === WIDTHS.length - 1);
    else if (rung && usual * (WIDTHS[rung - 1] / WIDTHS[rung]) ** 2 < 0.8 * SLOW_MS) rung -= 1;
    times = [];
  }
  return {
    take(source, size, correction) {
      const began = performance.now();
      const [width, height] = size.map((side) => Math.round(side * Math.min(1, WIDTHS[rung] / size[0])));
      resize(canvas, width, height);
      context.drawImage(source, 0, 0, width, height);
      raw = context.getImageData(0, 0, width, height);
      if (clear?.width !== width || clear.height !== height) clear = new ImageData(width, height);
      correct(raw, clear, correction);
      pace(performance.now() - began);
    },
    draw(split, strength) {
      if (split < 1) context.putImageData(raw, 0, 0);
      let shown = clear;
      if (strength < 1) {
        shown = new ImageData(raw.width, raw.height);
        const [from, to, blend, share] = [raw.data, clear.data, new Uint8Array(shown.data.buffer), Math.round(strength * 256)];
        for (let i = 0; i < from.length; i++) blend[i] = from[i] + (((to[i] - from[i]) * share + 128) >> 8);
      }
      context.putImageData(shown, 0, 0, 0, 0, Math.round(split * raw.width), raw.height);
    },
  };
}
