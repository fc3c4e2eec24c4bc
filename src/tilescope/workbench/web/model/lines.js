// @ts-check
// What a kernel's tab shows, as far as it has arrived: the kernel, its listing, and the chosen line.
//
// The choice is kept by names and source text, so that it survives a check of an edited file.

/**
 * @typedef {{name: string, target: string, launch: string, totals: string[], summary: string, verdict: string,
 *   tone: string}} Kernel
 * @typedef {{file: string, line: number, source: string, name: string, via: number | null,
 *   title: string, status: string, requests: string, cost: string, ideal: string, unit: string,
 *   reason: string, tone: string, fixable: boolean}} Access
 * @typedef {{file: string, line: number, kind: string, message: string}} Bug
 * @typedef {{name: string, title: string, text: string | null, start: number | null}} File
 * @typedef {{files: File[], accesses: Access[], bugs: Bug[], assumptions: string[],
 *   first: number | null}} Listing
 * @typedef {{file: string, line: number, column: number, old: string, new: string}} Edit
 * @typedef {{headline: string, verdict: string, kind: string, code: string, remarks: string[],
 *   edits: Edit[], conflict_free: boolean, recounts: number[][]}} Change
 * @typedef {{name: string, declared: string, serves: number[], changes: Change[], unseen: string[],
 *   remarks: string[], before: {wavefronts: number, ideal: number}}} ArrayFix
 * @typedef {{message: string, hint?: string}} Trouble
 * @typedef {{number: number, kernel: Kernel, listing?: Listing, error?: Trouble, index?: number,
 *   access?: Access, remedy?: {arrays?: ArrayFix[], error?: Trouble}, arrays?: ArrayFix[],
 *   change?: Change}} Choice
 */

/** @param {Listing} listing @param {Partial<Access>} wanted */
function placeOf({ accesses, first }, wanted) {
  const likeness = accesses.map(
    ({ name, source, line, via }) =>
      Number(name === wanted.name) * (4 * Number(source === wanted.source) + 2 * Number(line === wanted.line)) *
      (via === wanted.via ? 1.25 : 1),
  );
  const best = likeness.reduce((a, b) => Math.max(a, b), 0);
  return best ? likeness.indexOf(best) : first;
}

/** @param {any} tab @returns {Choice} */
export function choiceOf(tab) {
  /** @type {Kernel[]} */
  const kernels = tab.reply.kernels;
  const number = Math.max(kernels.findIndex(({ name }) => name === tab.kernel.name), 0);
  const [kernel, listing] = [kernels[number], tab.answer("listing", { kernel: number })];
  if (!listing || listing.error) return { number, kernel, error: listing?.error };
  const index = placeOf(listing, tab.kernel.access);
  if (index === null) return { number, kernel, listing };
  const access = listing.accesses[index];
  const choice = { number, kernel, listing, index, access };
  if (!(tab.banks.fixed && access.fixable)) return choice;
  /** @type {Choice["remedy"]} */
  const remedy = tab.answer("remedy", { kernel: number });
  const arrays = remedy?.arrays?.filter(({ serves }) => serves.includes(index)) ?? [];
  const changes = arrays.flatMap((array) => array.changes);
  return { ...choice, remedy, arrays, change: changes[tab.kernel.change] ?? changes[0] };
}

/** Stay with this line, even if another becomes the worst. @param {any} tab @param {Access} [access] */
export function keep(tab, access = choiceOf(tab).access) {
  const { name, source, line, via } = access ?? {};
  Object.assign(tab.kernel, { name: choiceOf(tab).kernel.name, access: { name, source, line, via } });
}

/** @param {any} tab @param {{name?: string, access?: Access}} chosen */
export function choose(tab, { name, access }) {
  if (access) keep(tab, access);
  else Object.assign(tab.kernel, { name, access: {} });
  tab.kernel.change = 0;
  Object.assign(tab.banks, { instruction: null, group: null, fixed: false });
  Object.assign(tab.views.banks, { cameras: {}, slices: {}, stacks: {}, selection: [], pinned: null });
}

/** The places of the accesses, from the top of the listing down. @param {Listing} listing */
export function readingOrder({ accesses, files }) {
  const fileOf = (/** @type {number} */ i) => files.findIndex(({ name }) => name === accesses[i].file);
  return [...accesses.keys()].sort((a, b) => fileOf(a) - fileOf(b) || accesses[a].line - accesses[b].line);
}
