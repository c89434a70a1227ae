// What is recorded with the captures: chosen on the page, and remembered.

import { element, recall, remember } from "./dom.js";

const form = element("settings", HTMLFormElement);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  for (const [name, value] of Object.entries(chosen())) remember(name, value);
  offerInstrument();
});

/** @param {import("./link.js").Setup} setup */
export function offer(setup) {
  for (const [name, values] of Object.entries(setup.choices)) {
    let input = field(name);
    // A rig outside the plan would count for nothing, so it cannot be mistyped.
    const only = name === "rig" && setup.planned_rigs.length ? setup.planned_rigs : null;
    if (only) input.replaceWith((input = Object.assign(document.createElement("select"), { name })));
    const options = (only ?? values).map((value) => new Option(value, value));
    const last = (name === "device" && setup.device) || recall(name) || "";
    if (input instanceof HTMLSelectElement) {
      input.append(...options);
      if (options.some((option) => option.value === last)) input.value = last;
    } else {
      const list = Object.assign(document.createElement("datalist"), { id: name });
      list.append(...options);
      form.append(list);
      input.value = last;
    }
  }
  offerInstrument();
}

/** @returns {Record<string, string>} */
export function chosen() {
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));
}

function offerInstrument() {
  const instrument = field("instrument");
  instrument.disabled = field("presentation").value === "direct";
  instrument.parentElement?.toggleAttribute("hidden", instrument.disabled);
}

/** @param {string} name */
function field(name) {
  return /** @type {HTMLInputElement | HTMLSelectElement} */ (form.querySelector(`[name=${name}]`));
}
