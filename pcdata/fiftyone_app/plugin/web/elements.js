// Making the panel's elements. Text goes in as text, so a name or a note is never markup.

/**
 * @typedef {object} Command What a key does. Each is also a button.
 * @property {string[]} keys As `KeyboardEvent.key` names them; the first is shown.
 * @property {string} label
 * @property {() => unknown} run
 * @property {boolean} [isVerdict] It decides, and brings the next sample.
 * @property {string} [refusal] Why it cannot be done to this sample.
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string | null | undefined | false)} children
 */
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
  return made;
}

/**
 * @param {Command} command
 * @param {(command: Command, event: MouseEvent) => void} click
 */
export function button(command, click) {
  const key = element("kbd", "", command.keys[0].replace("Escape", "Esc"));
  const made = element(
    "button",
    command.refusal ? "refused" : "",
    key,
    element("span", "", command.label),
  );
  return Object.assign(made, {
    type: "button",
    title: command.refusal ?? command.label,
    onclick: (/** @type {MouseEvent} */ event) => click(command, event),
  });
}

/**
 * A picture under its caption.
 * @param {import("./queue.js").Picture} picture
 * @param {string} className
 */
export function figure({ number, role, title, image }, className) {
  const name = element("b", "", number ? element("kbd", "", `${number}`) : "", title);
  const caption = element("figcaption", "", role && element("small", "", role), name);
  caption.title = title;
  return element("figure", className, caption, element("div", "frame", image));
}
