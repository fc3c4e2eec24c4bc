// What the pointer is on, followed into every panel.

import { evaluateAt, columnsOf } from "./evaluate.js";
import { cellOf, cellsOf, linked, ownersOf, sizesOf } from "./model.js";
import { judgeOf } from "./selection.js";

const LISTED_OWNERS = 1024;

// The owner to follow: one that is selected and in the slice, if there is one.
function preferred(page, scene, view, roots) {
  const judge = roots.length > 1 && judgeOf(page, scene, view);
  if (!judge) return roots[0];
  const states = judge(columnsOf(roots, scene.axes.length), roots.length);
  return roots[states.indexOf(Math.max(...states))];
}

// A tensor of values is rooted at its elements, so their owners come from its layout's own scene.
function holdersOf(scene, root) {
  const [panel] = scene.holders.panels;
  const tile = sizesOf(panel);
  return {
    scene: scene.holders,
    ...ownersOf(
      panel,
      root.slice(root.length - tile.length).map((v, i) => v % tile[i]),
      LISTED_OWNERS,
    ),
  };
}

/**
 * For a spot {panel, cell}: its `panel` and `cell`, the `root` point that it stands for, `sources`
 * (every root point that lands on it), and the `owners` of the element that `root` ends at.
 */
export function focusOf(page, view, spot) {
  const panel = page.panels.find(({ key }) => key === spot?.panel);
  const fits = (value, axis) =>
    Number.isInteger(value) && value >= 0 && value < panel.axes[axis].size;
  if (!panel || spot.cell?.length !== panel.axes.length || !spot.cell.every(fits)) return null;
  const { scene } = panel;
  const sources = ownersOf(panel, spot.cell, LISTED_OWNERS)?.roots ?? [];
  const root = preferred(page, scene, view, sources);
  const focus = { panel, cell: spot.cell, sources, root };
  if (!root) return focus;
  const [last, values] = [scene.panels.at(-1), evaluateAt(scene.program, root)];
  const end = cellOf(last, root);
  focus.fields = new Map(scene.fields.map((field, i) => [field.name, values[i]]));
  if (scene.holders?.panels[0].backward) focus.owners = holdersOf(scene, root);
  else if (end && last.backward && scene.panels.length > 1)
    focus.owners = { scene, ...ownersOf(last, end, LISTED_OWNERS) };
  return focus;
}

/** The focus's own cell in a panel, or null. */
export function cellIn(focus, panel) {
  if (focus?.panel === panel) return focus.cell;
  return focus?.root && linked(focus.panel.scene, panel.scene) ? cellOf(panel, focus.root) : null;
}

/** Rings for one panel: the cell in focus, and those of the element's other owners. */
export function focusMarks(focus, panel, theme) {
  const cell = cellIn(focus, panel);
  const sharing = focus?.owners?.scene === panel.scene ? focus.owners.roots : [];
  const others = cellsOf(panel, sharing).filter((other) => other && `${other}` !== `${cell}`);
  return [
    { cells: others, color: theme.ink },
    { cells: cell ? [cell] : [], color: theme.ink, strong: true },
  ];
}
