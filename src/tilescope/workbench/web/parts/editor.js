// The text and its reading options. The picture follows them as they change.

import { choice, fill, h, problem } from "../draw/dom.js";
import { EditHistory, isRewrite } from "../model/edits.js";
import { post } from "./post.js";

const DEBOUNCE_MS = 150;
const WRAPPED_LINES = 8;
const PLAIN_OPTIONS = { shape: "64x64", dtype: "f16", target: "sm_80", tile: "16x8" };
const KERNEL_OPTIONS = { target: "sm_80", block: "32,8", grid: "64,64", args: "2=1024", shared: "0" };
const OPTION_HELP = {
  block: "The threads of a block, such as 32,8",
  grid: "The blocks. Counts are for the first",
  args: "Scalars by position, such as 2=1024 3=64",
  shared: "Bytes of dynamic shared memory",
  shape: "The tensor's shape, such as 64x64, for text that has none",
  dtype: "The element type: f16, bf16, f32, ...",
  target: "The GPU: sm_80, h100, gfx942, ...",
  tile: "Read CuTe text as (thread, value) on a tile of this shape",
};

const NAMED_OPTIONS = ["defines", "ranges"];

// For each source: its edits, the options of earlier texts, and those that the last paste set aside.
const memories = new WeakMap();

function memoryOf(source) {
  if (!memories.has(source)) memories.set(source, { edits: new EditHistory(), spare: [], aside: [] });
  return memories.get(source);
}

/** [option, value, name] for each field that has a value. */
const valuesOf = (options) =>
  Object.entries(options).flatMap(([option, value]) =>
    NAMED_OPTIONS.includes(option)
      ? Object.entries(value).map(([name, one]) => [option, one, name])
      : [[option, value]],
  );

const valueIn = (options, [option, , name]) => (name ? options[option]?.[name] : options[option]);

export class Editor {
  /** `changed` is called soon after each edit. With `brief`, only options in use get a field. */
  constructor({ label, placeholder, editable, changed, brief = false }) {
    Object.assign(this, { label, editable, changed, brief });
    this.area = h("textarea.code", {
      "aria-label": label,
      placeholder,
      spellcheck: false,
      autocapitalize: "off",
      readonly: editable ? null : "",
      onbeforeinput: (event) => this.beforeInput(event),
      oninput: (event) => this.typed(event),
      onkeydown: (event) => this.key(event),
      onscroll: () => this.mirror.scrollTo(this.area.scrollLeft, this.area.scrollTop),
    });
    this.mirror = h("pre.code", { "aria-hidden": true });
    [this.fields, this.aside, this.trouble] = [h(".fields"), h("p.aside.muted"), h(".trouble")];
    this.element = h(
      `.editor.${brief ? "brief" : "full"}`,
      {},
      h(".text", {}, this.mirror, this.area),
      this.fields,
      this.aside,
      this.trouble,
    );
  }

  now() {
    const { selectionStart, selectionEnd } = this.area;
    const source = { ...this.source, options: structuredClone(this.source.options) };
    return { source, caret: [selectionStart, selectionEnd], rewrite: false };
  }

  beforeInput(event) {
    if (event.inputType.startsWith("history")) this.travel(event, event.inputType === "historyUndo");
    else this.before = this.now();
  }

  key(event) {
    const letter = (event.ctrlKey || event.metaKey) && !event.altKey && event.key.toLowerCase();
    if (letter === "z" || letter === "y") this.travel(event, letter === "z" && !event.shiftKey);
  }

  travel(event, back) {
    event.preventDefault();
    const step = this.editable && memoryOf(this.source).edits.travel(back, this.now());
    if (!step) return;
    Object.assign(this.source, step.rewrite ? step.source : { text: step.source.text });
    this.area.value = step.source.text;
    this.area.setSelectionRange(...step.caret);
    this.isNewText = false;
    if (step.rewrite) this.signature = null;
    this.textChanged(step.rewrite);
  }

  typed({ inputType = "" }) {
    const [{ source }, step] = [this, this.before ?? this.now()];
    const [old, text] = [source.text.replaceAll(/\r\n?/g, "\n"), this.area.value];
    const replacesAll = !old.slice(0, step.caret[0]).trim() && !old.slice(step.caret[1]).trim();
    step.rewrite = replacesAll && isRewrite(old, text);
    memoryOf(source).edits.record(step, inputType);
    Object.assign(source, { text }, step.rewrite && { name: null, input_name: "", headers: null });
    Object.assign(this, { before: null, isNewText: this.isNewText || step.rewrite });
    this.textChanged(step.rewrite);
  }

  textChanged(rewrite) {
    memoryOf(this.source).aside = [];
    if (rewrite) this.asked = {};
    this.mirror.replaceChildren();
    this.edited(rewrite);
  }

  edited(rewrite = false) {
    const { source } = this;
    source.given = null;
    this.wasRewritten ||= rewrite;
    this.waiting = true;
    this.element.setAttribute("aria-busy", true);
    clearTimeout(this.timer);
    const timer = setTimeout(async () => {
      const sifts = this.isNewText && source.text.trim() && valuesOf(source.options).length;
      const suiting = sifts && (await post("options", { source })).options;
      if (timer !== this.timer) return;
      if (suiting) this.keepOnly(source, suiting);
      const rewritten = this.wasRewritten;
      this.waiting = this.wasRewritten = this.isNewText = false;
      this.element.removeAttribute("aria-busy");
      this.changed(source, rewritten);
    }, DEBOUNCE_MS);
    this.timer = timer;
  }

  // What a new text would refuse or contradict is set aside. It comes back if a text asks for it.
  keepOnly(source, suiting) {
    const memory = memoryOf(source);
    memory.aside = valuesOf(source.options).filter((one) => valueIn(suiting, one) === undefined);
    memory.spare = [...memory.aside, ...memory.spare];
    source.options = suiting;
    if (memory.aside.length) this.signature = null;
  }

  putBack(values) {
    for (const value of values) this.set(...value);
    this.signature = null;
  }

  renderAside() {
    const { aside } = memoryOf(this.source);
    const listed = aside.map(([option, value, name]) => `${name ?? option} ${value}`).join(", ");
    const back = h("button.link", { onclick: () => this.putBack(aside) }, "Put back");
    const stop = h("button.link", { onclick: () => this.putBack([["likely", ""]]) }, "Stop");
    fill(
      this.aside,
      this.source.options.likely && ["Empty fields take likely values. ", this.editable && stop, " "],
      listed && [`Set aside for this text: ${listed}. `, back],
    );
  }

  set(option, value, name) {
    const { options } = this.source;
    if (name) options[option] = { ...options[option], [name]: value };
    else options[option] = value;
    if (name && !value) delete options[option][name];
    if (!Object.keys(options[option] ?? "").length) delete options[option];
    const memory = memoryOf(this.source);
    for (const list of ["spare", "aside"])
      memory[list] = memory[list].filter((one) => one[0] !== option || one[2] !== name);
    this.edited();
  }

  /**
   * `dialects` are those to choose from, `found` the options that the text itself states, and
   * `guessed` the names that an `#if` took as not defined.
   */
  show(source, error, dialects = [], found = {}, guessed = []) {
    if (source !== this.source) Object.assign(this, { source, asked: {}, signature: null });
    this.guessed = guessed;
    if (this.area.value !== source.text.replaceAll(/\r\n?/g, "\n")) this.area.value = source.text;
    this.element.classList.toggle(
      "long",
      source.text.split("\n", WRAPPED_LINES + 1).length > WRAPPED_LINES,
    );
    if (this.waiting) return;
    const { option, names = [] } = error?.missing ?? {};
    const isWanted = (one) =>
      one[0] === option && (!one[2] || names.includes(one[2])) && !valueIn(source.options, one);
    const wanted = error !== this.error ? memoryOf(source).spare.filter(isWanted) : [];
    if (wanted.length) return this.putBack(wanted.toReversed());
    this.renderAside();
    if (names.length) this.asked[option] = [...new Set([...(this.asked[option] ?? []), ...names])];
    else if (!error) this.asked = {};
    this.renderFields(error?.missing, dialects, found);
    if (error !== this.error) this.underline(error);
  }

  underline(error) {
    this.error = error;
    // A hint about a missing option speaks of flags; here there is a field instead.
    const hint = this.editable
      ? "Fill in the marked fields."
      : "A saved page reads no new values. Paste the text into `tilescope view`.";
    const offers = this.editable && error?.missing?.option === "defines" && this.offers(error);
    fill(this.trouble, error && problem(error.missing ? { ...error, hint } : error), offers);
    this.element.classList.toggle("asking", Boolean(error?.missing));
    this.area.setAttribute("aria-invalid", Boolean(error));
    if (!error?.span) return this.mirror.replaceChildren();
    const [[start, end], text] = [error.span, this.area.value];
    const mark = h("mark", {}, text.slice(start, end).replace(/^\n?$/, " $&"));
    fill(this.mirror, text.slice(0, start), mark, text.slice(end), "\n");
    if (document.activeElement !== this.area) {
      const { clientWidth: width, clientHeight: height } = this.area;
      const past = mark.offsetLeft + mark.offsetWidth + 24 - width;
      this.area.scrollTo(Math.min(past, mark.offsetLeft - 24), mark.offsetTop - height / 2);
    }
    this.mirror.scrollTo(this.area.scrollLeft, this.area.scrollTop);
  }

  /** Two ways to fill many fields at once. A likely value is never used unasked. */
  offers(error) {
    const setAll = (pairs) => this.putBack(pairs.map(([name, value]) => ["defines", value, name]));
    const likely = Object.entries(error.missing.likely ?? {});
    const title = likely.map(([name, { value, reason }]) => `${name} = ${value}: ${reason}`);
    const useLikely = () => this.putBack([["likely", "True"]]);
    const load = async ({ target }) => {
      const [file] = target.files;
      const reply = await post("values", { text: await file.text(), name: file.name });
      if (reply.error) fill(this.trouble, problem(reply.error), this.offers(error));
      else setAll(Object.entries(reply.defines));
    };
    const picker = h("input", { type: "file", hidden: true, onchange: load });
    return h(
      "p.offers",
      {},
      likely.length > 0 &&
        !this.source.options.likely &&
        h("button.link", { onclick: useLikely, title: title.join("\n") }, "Use likely values"),
      h("button.link", { onclick: () => picker.click() }, "Load values from a file"),
      picker,
    );
  }

  renderFields(missing, dialects, found) {
    const [{ options }, detected] = [this.source, found.dialect];
    const used = (option) => options[option] || missing?.option === option;
    const examples = this.isKernel ? KERNEL_OPTIONS : PLAIN_OPTIONS;
    const plain = Object.keys(examples).filter(
      (option) => used(option) || (this.editable && !this.brief),
    );
    const taken = found.defines ?? {};
    const offered = { defines: [...Object.keys(taken), ...(this.editable ? this.guessed : [])] };
    const named = NAMED_OPTIONS.flatMap((option) => {
      const lists = [this.asked[option], Object.keys(options[option] ?? {}), offered[option]];
      return [...new Set(lists.flatMap((names) => names ?? []))].map((name) => [option, name]);
    });
    const signature = JSON.stringify([plain, named, detected, Object.keys(options).length > 0]);
    if (signature !== this.signature && !this.holdsAll(plain, named)) {
      fill(
        this.fields,
        plain.map((option) => this.field(option)),
        !this.brief && this.editable && !this.isKernel && this.choices(dialects, detected),
        named.map(([option, name]) => this.field(option, name)),
      );
    }
    this.signature = signature;
    for (const input of this.fields.querySelectorAll("input")) {
      const { option, name } = input.dataset;
      const wanted = missing?.option === option && (!name || missing.names.includes(name));
      input.classList.toggle("wanted", wanted);
      if (!name) input.placeholder = wanted ? `${examples[option]}?` : (found[option] ?? "");
      else if (Object.hasOwn(taken, name)) input.placeholder = `${taken[name]}?`;
      else if (missing?.likely?.[name]) input.placeholder = `${missing.likely[name].value}?`;
      else if (option === "defines") input.placeholder = this.guessed.includes(name) ? "not set" : "value";
    }
  }

  // While the user types in a field, the fields stay as they are unless one is lacking.
  holdsAll(plain, named) {
    if (!this.signature || !this.fields.contains(document.activeElement)) return false;
    const present = [...this.fields.querySelectorAll("input")].map(
      ({ dataset }) => dataset.name ?? dataset.option,
    );
    const holds = [...plain, ...named.map(([, name]) => name)].every((name) =>
      present.includes(name),
    );
    return holds && document.activeElement.tagName === "INPUT";
  }

  field(option, name) {
    const value = name ? this.source.options[option]?.[name] : this.source.options[option];
    const input = h("input.code", {
      type: "text",
      value: String(value ?? ""),
      spellcheck: false,
      readonly: this.editable ? null : "",
      "aria-label": this.brief ? `${name ?? option} of ${this.label}` : (name ?? option),
      "data-option": option,
      "data-name": name,
      placeholder: option === "ranges" ? "size" : "value",
      oninput: (event) => this.set(option, event.target.value.trim(), name),
    });
    return h(
      `label.field.${name ? "named" : "plain"}`,
      { title: name ?? OPTION_HELP[option] },
      h("span", {}, name ?? option),
      input,
    );
  }

  choices(dialects, detected) {
    const { options } = this.source;
    const pick = (option, list) =>
      h(
        "label.field.wide",
        {},
        h("span", {}, option),
        choice(option, list, options[option] ?? "", (value) => this.set(option, value)),
      );
    const automatic = detected && !options.dialect ? `${detected} (auto)` : "detect";
    return [
      pick("dialect", [["", automatic], ...dialects.map((dialect) => [dialect, dialect])]),
      (detected === "cute" || options.swizzle) &&
        pick("swizzle", [
          ["", "as written"],
          ["elements", "on elements"],
          ["bytes", "on bytes"],
        ]),
    ];
  }
}
