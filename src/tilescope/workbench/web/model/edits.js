// @ts-check
// Changes to a text: how large one is, where it is, and how to take it back.

const [RUN_MS, MOST_STEPS, MOST_CHARACTERS] = [1000, 500, 2 ** 25];

/**
 * Whether `after` is another text, and not `before` with some changes.
 * @param {string} before
 * @param {string} after
 */
export function isRewrite(before, after) {
  const [old, fresh] = [before, after].map((text) => new Set(text.match(/\S.*\w/g)));
  const shared = [...fresh].filter((line) => old.has(line)).length;
  return 2 * shared <= Math.max(old.size, fresh.size);
}

/**
 * The range of `after` that differs from `before`, widened to whole words.
 * @param {string} before
 * @param {string} after
 */
export function changedSpan(before, after) {
  let [start, tail] = [0, 1];
  const shorter = Math.min(before.length, after.length);
  while (start < shorter && before[start] === after[start]) start++;
  while (start + tail <= shorter && before.at(-tail) === after.at(-tail)) tail++;
  let end = after.length - tail + 1;
  while (/\w/.test(after[start - 1] ?? "")) start--;
  while (/\w/.test(after[end] ?? "")) end++;
  return [start, Math.max(end, start + 1)];
}

/** @typedef {{source: {text: string}, caret: number[], rewrite: boolean}} Step */

/** Undo for one text. A browser keeps one history for a whole page, and drops it with the value. */
export class EditHistory {
  /** @type {Step[]} */
  past = [];
  /** @type {Step[]} */
  future = [];
  run = { kind: "", at: 0 };

  /**
   * Keep the state before an edit. A run of typing, or of deleting, is one step.
   * @param {Step} step
   * @param {string} kind The `inputType` of the edit.
   */
  record(step, kind) {
    const [{ run }, at] = [this, performance.now()];
    const isKey = /^(insert(Composition)?Text|deleteContent)/.test(kind);
    const goesOn = isKey && kind === run.kind && at - run.at < RUN_MS;
    if (!goesOn || step.caret[0] !== step.caret[1]) this.past.push(step);
    Object.assign(this, { future: [], run: { kind, at } });
    const size = () => this.past.reduce((sum, { source }) => sum + source.text.length, 0);
    while (this.past.length > MOST_STEPS || (this.past.length > 2 && size() > MOST_CHARACTERS))
      this.past.shift();
  }

  /**
   * The state one step back or forward, if there is one.
   * @param {boolean} back
   * @param {Step} now
   */
  travel(back, now) {
    const [from, to] = back ? [this.past, this.future] : [this.future, this.past];
    const step = from.pop();
    if (step) to.push({ ...now, rewrite: step.rewrite });
    this.run.kind = "";
    return step;
  }
}
