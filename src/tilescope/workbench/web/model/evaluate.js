// Index expressions, evaluated on arrays of points.
//
// A program is {nodes, roots}. A node is ["CONST", value], ["VAR", position],
// ["TABLE", source, entries] or [op, ...sources], and its sources come before it. Values are
// doubles, which are exact below 2^53; Python exports no expression that can pass that.

const CHUNK = 1024;
const HALF = 2 ** 32;

const small = (a, b) => (a | 0) === a && (b | 0) === b;
const high = (a) => Math.floor(a / HALF);

// JavaScript's bitwise operators see 32 bits, so larger values go in two halves.
export function xor(a, b) {
  return small(a, b) ? a ^ b : (high(a) ^ high(b)) * HALF + ((a ^ b) >>> 0);
}

function and(a, b) {
  return small(a, b) ? a & b : (high(a) & high(b)) * HALF + ((a & b) >>> 0);
}

function or(a, b) {
  return small(a, b) ? a | b : (high(a) | high(b)) * HALF + ((a | b) >>> 0);
}

// The sign of the divisor, as in Python. JavaScript's % has the sign of the dividend.
function modulo(a, b) {
  if (small(a, b)) return a - Math.floor(a / b) * b;
  const rest = a % b;
  return rest !== 0 && rest < 0 !== b < 0 ? rest + b : rest;
}

// One loop for each operation, so that each is compiled on its own.
const LOOPS = {
  ADD(out, n, a, b) {
    for (let i = 0; i < n; i++) out[i] = a[i] + b[i];
  },
  MUL(out, n, a, b) {
    for (let i = 0; i < n; i++) out[i] = a[i] * b[i];
  },
  DIV(out, n, a, b) {
    for (let i = 0; i < n; i++) out[i] = Math.floor(a[i] / b[i]);
  },
  MOD(out, n, a, b) {
    for (let i = 0; i < n; i++) out[i] = modulo(a[i], b[i]);
  },
  AND(out, n, a, b) {
    for (let i = 0; i < n; i++) out[i] = and(a[i], b[i]);
  },
  OR(out, n, a, b) {
    for (let i = 0; i < n; i++) out[i] = or(a[i], b[i]);
  },
  XOR(out, n, a, b) {
    for (let i = 0; i < n; i++) out[i] = xor(a[i], b[i]);
  },
  LT(out, n, a, b) {
    for (let i = 0; i < n; i++) out[i] = a[i] < b[i] ? 1 : 0;
  },
  EQ(out, n, a, b) {
    for (let i = 0; i < n; i++) out[i] = a[i] === b[i] ? 1 : 0;
  },
  WHERE(out, n, test, a, b) {
    for (let i = 0; i < n; i++) out[i] = test[i] ? a[i] : b[i];
  },
  TABLE(out, n, index, entries) {
    const last = entries.length - 1;
    for (let i = 0; i < n; i++) out[i] = entries[Math.min(Math.max(index[i], 0), last)];
  },
};

const ARRAYS = {
  uint8: Uint8Array,
  int16: Int16Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** An array that Python sent as {type, base64}, or as a plain list. */
export function unpacked(array) {
  if (Array.isArray(array)) return array;
  return new ARRAYS[array.type](bytesOf(array.base64).buffer);
}

export function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

const compiled = new WeakMap();

// Give each node a register, and reuse one once nothing more reads it.
function compile({ nodes, roots }) {
  const sourcesOf = ([op, ...rest]) =>
    op === "CONST" || op === "VAR" ? [] : op === "TABLE" ? [rest[0]] : rest;
  const lastUse = [];
  nodes.forEach((node, at) => sourcesOf(node).forEach((source) => (lastUse[source] = at)));
  roots.forEach((root) => (lastUse[root] = Infinity));
  const [registers, free, steps, inputs] = [[], [], [], []];
  nodes.forEach((node, at) => {
    const [op, first, second] = node;
    const isLeaf = op === "CONST" || op === "VAR";
    registers[at] = (!isLeaf && free.pop()) || new Float64Array(CHUNK);
    if (op === "CONST") registers[at].fill(first);
    else if (op === "VAR") inputs.push([first, registers[at]]);
    else {
      const operands = sourcesOf(node).map((source) => registers[source]);
      if (op === "TABLE") operands.push(Float64Array.from(unpacked(second)));
      steps.push([LOOPS[op], registers[at], ...operands]);
    }
    for (const source of new Set(sourcesOf(node))) {
      if (lastUse[source] === at && nodes[source][0] !== "CONST") free.push(registers[source]);
    }
  });
  return { steps, inputs, outputs: roots.map((root) => registers[root]) };
}

/** One array for each root of `program`, given one array of `count` values for each variable. */
export function evaluate(program, variables, count) {
  if (!compiled.has(program)) compiled.set(program, compile(program));
  const { steps, inputs, outputs } = compiled.get(program);
  const results = outputs.map(() => new Float64Array(count));
  for (let start = 0; start < count; start += CHUNK) {
    const n = Math.min(CHUNK, count - start);
    for (const [position, register] of inputs) {
      register.set(variables[position].subarray(start, start + n));
    }
    for (const [loop, out, a, b, c] of steps) loop(out, n, a, b, c);
    outputs.forEach((register, i) => results[i].set(register.subarray(0, n), start));
  }
  return results;
}

/** Points as arrays for `evaluate`, and back. */
export const columnsOf = (points, rank) =>
  Array.from({ length: rank }, (_, axis) => Float64Array.from(points, (point) => point[axis]));
export const pointAt = (columns, index) => columns.map((column) => column[index] + 0);

export const evaluateAt = (program, point) =>
  pointAt(evaluate(program, columnsOf([point], point.length), 1), 0);
