// The text and its reading options. The picture follows them as they change.

import { choice, fill, h, problem } from "../draw/dom.js";

const DEBOUNCE_MS = 150;
const WRAPPED_LINES = 8;
const PLAIN_OPTIONS = { shape: "64x64", dtype: "f16", target: "sm_80", tile: "16x8" };
const OPTION_HELP = {
  shape: "The tensor's shape, such as 64x64, for text that has none",
  dtype: "The element type: f16, bf16, f32, ...",
  target: "The GPU: sm_80, h100, gfx942, ...",
  tile: "Read CuTe text as (thread, value) on a tile of this shape",
};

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
      onbeforeinput: () =>
        (this.replacing =
          this.area.selectionEnd - this.area.selectionStart === this.area.value.length),
      oninput: () => this.typed(),
      onscroll: () => this.mirror.scrollTo(this.area.scrollLeft, this.area.scrollTop),
    });
    this.mirror = h("pre.code", { "aria-hidden": true });
    [this.fields, this.trouble] = [h(".fields"), h(".trouble")];
    this.element = h(
      `.editor.${brief ? "brief" : "full"}`,
      {},
      h(".text", {}, this.mirror, this.area),
      this.fields,
      this.trouble,
    );
  }

  typed() {
    const { source } = this;
    if (this.replacing) {
      // The old text's options would only refuse a new one. They come back if it asks for them.
      this.spare = { ...this.spare, ...source.options };
      Object.assign(source, { options: {}, name: null, input_name: "" });
    }
    source.text = this.area.value;
    this.mirror.replaceChildren();
    this.edited(this.replacing);
  }

  edited(replaced = false) {
    const { source } = this;
    source.given = null;
    this.wasReplaced ||= replaced;
    this.waiting = true;
    this.element.setAttribute("aria-busy", true);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      const replacedSince = this.wasReplaced;
      this.waiting = this.wasReplaced = false;
      this.element.removeAttribute("aria-busy");
      this.changed(source, replacedSince);
    }, DEBOUNCE_MS);
  }

  set(option, value, name) {
    const { options } = this.source;
    if (name) options[option] = { ...options[option], [name]: value };
    else options[option] = value;
    if (name && !value) delete options[option][name];
    if (!Object.keys(options[option] ?? "").length) delete options[option];
    delete this.spare?.[option];
    this.edited();
  }

  /** `dialects` are those to choose from, and `found` the options that the text itself states. */
  show(source, error, dialects = [], found = {}) {
    if (source !== this.source)
      Object.assign(this, { source, spare: {}, asked: {}, signature: null });
    if (this.area.value !== source.text.replaceAll(/\r\n?/g, "\n")) this.area.value = source.text;
    this.element.classList.toggle(
      "long",
      source.text.split("\n", WRAPPED_LINES + 1).length > WRAPPED_LINES,
    );
    if (this.waiting) return;
    const { option, names = [] } = error?.missing ?? {};
    if (option in PLAIN_OPTIONS && this.spare[option] && !source.options[option]) {
      this.signature = null;
      return this.set(option, this.spare[option]);
    }
    if (names.length) this.asked[option] = [...new Set([...(this.asked[option] ?? []), ...names])];
    else if (!error) this.asked = {};
    this.renderFields(error?.missing, dialects, found);
    if (error !== this.error) this.underline(error);
  }

  underline(error) {
    this.error = error;
    // A hint about a missing option speaks of flags; here there is a field instead.
    fill(
      this.trouble,
      error && problem(error.missing ? { ...error, hint: "Fill in the marked fields." } : error),
    );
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

  renderFields(missing, dialects, found) {
    const [{ options }, detected] = [this.source, found.dialect];
    const used = (option) => options[option] || missing?.option === option;
    const plain = Object.keys(PLAIN_OPTIONS).filter(
      (option) => used(option) || (this.editable && !this.brief),
    );
    const named = ["defines", "ranges"].flatMap((option) =>
      [...new Set([...(this.asked[option] ?? []), ...Object.keys(options[option] ?? {})])].map(
        (name) => [option, name],
      ),
    );
    const signature = JSON.stringify([plain, named, detected, Object.keys(options).length > 0]);
    if (signature !== this.signature && !this.holdsAll(plain, named)) {
      fill(
        this.fields,
        plain.map((option) => this.field(option)),
        !this.brief && this.editable && this.choices(dialects, detected),
        named.map(([option, name]) => this.field(option, name)),
      );
    }
    this.signature = signature;
    for (const input of this.fields.querySelectorAll("input")) {
      const { option, name } = input.dataset;
      const wanted = missing?.option === option && (!name || missing.names.includes(name));
      input.classList.toggle("wanted", wanted);
      if (!name) input.placeholder = wanted ? `${PLAIN_OPTIONS[option]}?` : (found[option] ?? "");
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
