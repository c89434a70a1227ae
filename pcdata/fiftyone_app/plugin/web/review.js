// The Review panel's screen and its keys.
import { CornerEditor } from "./corners.js";
import { button, element, figure } from "./elements.js";
import { Keyboard } from "./keyboard.js";
import { loadImage } from "./server.js";

/**
 * @typedef {import("./elements.js").Command} Command
 * @typedef {import("./queue.js").Picture} Picture
 * @typedef {import("./queue.js").Screen} Screen
 */

export class Review {
  /** Counts the changes of screen, so that a late answer is not shown over a newer one. */ #turn = 0;
  #complaint = "";
  #count = element("span", "count");
  #about = element("section", "about");
  #body = element("section", "body");
  #keys = element("section", "keys");
  #message = element("p", "message");
  #keyboard = new Keyboard(this.#keys, (error) => {
    this.#complaint = "";
    this.#tell(error);
  });

  /**
   * @param {HTMLElement} root
   * @param {import("./queue.js").Queue} queue
   * @param {string} title What the samples are, such as `needs review`.
   */
  constructor(root, queue, title) {
    this.queue = queue;
    this.title = title;
    this.#message.role = "status";
    root.replaceChildren(this.#count, this.#about, this.#body, this.#keys, this.#message);
    queue.onSaved = () => this.#tell();
    this.#body.append(element("p", "end", "Loading…"));
    this.#after(queue.start());
  }

  close() {
    this.#keyboard.close();
  }

  /**
   * Show the present sample once some work is done. Meanwhile no key decides.
   * @param {Promise<unknown>} [work]
   */
  async #after(work) {
    const turn = ++this.#turn;
    this.#keyboard.commands = [];
    this.#body.ariaBusy = "true";
    await work?.catch((error) => this.#tell(error));
    const { queue } = this;
    const isEnd = queue.at === queue.samples.length;
    const screen = isEnd ? undefined : await queue.current().catch((error) => this.#tell(error));
    if (turn !== this.#turn) return;
    if (screen) this.#showSample(screen);
    else this.#showText(isEnd);
    this.#tell();
  }

  /** @param {number} at */
  #go(at) {
    this.queue.goTo(at);
    return this.#after();
  }

  /** @returns {Command[]} */
  #moves() {
    const { queue } = this;
    return [
      { keys: ["S", "ArrowRight"], label: "Skip", run: () => this.#go(queue.at + 1) },
      { keys: ["B", "ArrowLeft"], label: "Back", run: () => this.#go(queue.at - 1) },
      { keys: ["U"], label: "Undo", run: () => this.#after(queue.undo()) },
    ];
  }

  /**
   * @param {Command[]} shown
   * @param {Command[]} [elsewhere] Those whose buttons lie elsewhere.
   */
  #offer(shown, elsewhere = []) {
    this.#keyboard.commands = [...shown, ...elsewhere];
    this.#body.ariaBusy = "false";
    this.#keys.replaceChildren(...shown.map((command) => button(command, this.#keyboard.click)));
  }

  /** @param {Screen} screen */
  #showSample(screen) {
    const { queue } = this;
    const { refusals, own, others } = screen;
    const place = queue.at;
    /** @type {(ask: string, params?: object, isMeant?: Promise<boolean>) => Promise<void>} */
    const decide = (ask, params = {}, isMeant) => {
      queue.decide(screen, ask, params, isMeant);
      return this.#go(queue.nextOpen(place));
    };
    /** @type {(picture: Picture, isMeant?: Promise<boolean>) => Promise<void>} */
    const name = ({ label_id }, isMeant) =>
      decide(label_id === own?.label_id ? "accept" : "relabel", { to: label_id }, isMeant);
    const askNumber = (/** @type {string} */ digits) => {
      this.#turn += 1; // the next sample may be on its way, or on show
      queue.goTo(place);
      this.#showSample(screen);
      this.#askNumber(screen, digits, name);
    };
    const reject = (/** @type {string} */ reason) => decide("reject", { reason });

    const beside = own ? [own, ...others] : others;
    const capture = screen.face && figure(screen.face, "face");
    const figures = beside.map((picture) => figure(picture, picture === own ? "own" : ""));
    const flick = flicker(capture, figures);
    /** @type {Command[]} */
    const digits = [..."0123456789"].map((digit) => {
      const at = beside.findIndex(({ number }) => `${number}` === digit);
      const run = () =>
        at < 0 ? askNumber(digit) : name(beside[at], this.#keyboard.standsAlone(digit, askNumber));
      const command = {
        keys: [digit],
        label: "",
        run,
        isVerdict: at >= 0,
        refusal: refusals.relabel,
      };
      if (at >= 0) {
        const pick = element("button", "pick", ...figures[at].childNodes);
        pick.onclick = (event) => this.#keyboard.click(command, event);
        figures[at].append(pick);
      }
      return command;
    });

    this.#about.replaceChildren(...about(screen));
    const captured = element(
      "div",
      "captured",
      capture,
      screen.card && figure(screen.card, "card"),
    );
    this.#body.replaceChildren(captured, element("div", `beside of-${figures.length}`, ...figures));
    const askReason = () => this.#askText(screen, "Why is it rejected?", "", reject, queue.reasons);
    const note = (/** @type {string} */ note) =>
      this.#after(queue.decide(screen, "note", { note }));
    const { accept, reject: refusal, relabel, corners } = refusals;
    this.#offer(
      [
        {
          keys: ["A"],
          label: own ? `Accept as ${own.title}` : "Accept",
          run: () => decide("accept"),
          isVerdict: true,
          refusal: accept,
        },
        {
          keys: ["R"],
          label:
            screen.default_reason === "curator" ? "Reject" : `Reject: ${screen.default_reason}`,
          run: () => reject(screen.default_reason),
          isVerdict: true,
          refusal,
        },
        { keys: ["O"], label: "Reject, other reason", run: askReason, refusal },
        {
          keys: ["N", "#"],
          label: screen.is_portrait ? "Type a subject" : "Type a card's number",
          run: () => askNumber(""),
          refusal: relabel,
        },
        { keys: ["C"], label: "Corners", run: () => this.#editCorners(screen), refusal: corners },
        { keys: ["F", " "], label: "Flick", run: flick },
        {
          keys: ["W"],
          label: "Write a note",
          run: () => this.#askText(screen, "Note", screen.note ?? "", note),
          refusal,
        },
        ...this.#moves(),
      ],
      digits,
    );
  }

  /**
   * Ask for some words in the place of the keys, so that the pictures stay in view.
   * @param {Screen} screen
   * @param {string} question
   * @param {string} value
   * @param {(words: string) => unknown} answer
   * @param {string[]} [choices] With these, an answer is needed.
   */
  #askText(screen, question, value, answer, choices) {
    const input = Object.assign(element("input", ""), { value, autocomplete: "off" });
    const list = element("datalist", "", ...(choices ?? []).map((choice) => new Option(choice)));
    if (choices?.length) input.placeholder = "Type a reason, or press ↓ for the usual ones";
    input.setAttribute("list", (list.id = "pcdata-choices"));
    this.#offer([
      {
        keys: ["Enter"],
        label: "Save",
        run: () => (input.value.trim() || !choices) && answer(input.value),
      },
      { keys: ["Escape"], label: "Cancel", run: () => this.#showSample(screen) },
    ]);
    this.#keys.prepend(element("label", "", question, input, list));
    input.focus();
    return input;
  }

  /**
   * Take a card's number or a subject, and show that card while it is typed.
   * @param {Screen} screen
   * @param {string} start
   * @param {(picture: Picture) => unknown} name
   */
  #askNumber(screen, start, name) {
    /** @type {(words: string) => Promise<Picture>} */
    const find = (words) => this.queue.ask("label", { sample: screen.sample_id, words });
    const save = async (/** @type {string} */ words) => {
      const found = await find(words);
      if (input.isConnected && this.#keyboard.commands.length) name(found);
    };
    const input = this.#askText(
      screen,
      screen.is_portrait ? "The subject's name" : "The card's printed number, or its subject",
      start,
      save,
      [],
    );
    const preview = async () => {
      const words = input.value;
      const role = "Enter names it as";
      const shown = await find(words).then(
        async (found) => figure({ ...found, role, image: await loadImage(found.path) }, "own"),
        (error) => element("p", "facts", words && error.message),
      );
      if (words !== input.value || !input.isConnected) return;
      this.#body.lastElementChild?.replaceWith(element("div", "beside of-1", shown));
    };
    input.oninput = preview;
    if (start) preview();
  }

  /** @param {Screen} screen */
  async #editCorners(screen) {
    const [{ queue }, sample, turn] = [this, screen.sample_id, this.#turn];
    const outline = await queue.ask("outline", { sample });
    const photo = await loadImage(outline.photo);
    if (turn !== this.#turn) return;
    const editor = new CornerEditor(outline, photo, (corners) =>
      queue.ask("fit", { sample, corners }),
    );
    const save = (/** @type {boolean} */ exact) =>
      this.#after(queue.decide(screen, "corners", { corners: editor.corners, exact }));
    this.#body.replaceChildren(editor.root);
    this.#offer([
      { keys: ["Enter"], label: "Fit to the artwork and save", run: () => save(false) },
      { keys: ["E"], label: "Save exactly as shown", run: () => save(true) },
      { keys: ["T"], label: "Turn", run: () => editor.turn() },
      { keys: ["Z"], label: "Whole photo, or card", run: () => editor.zoom() },
      { keys: ["Escape"], label: "Cancel", run: () => this.#showSample(screen) },
    ]);
  }

  /** @param {boolean} isEnd Or else the sample could not be shown. */
  #showText(isEnd) {
    const { queue } = this;
    const end = element("div", isEnd ? "end tally" : "end");
    if (!isEnd) end.append("This sample cannot be shown. It may have been erased.");
    this.#about.replaceChildren();
    this.#body.replaceChildren(end);
    const again = {
      keys: ["Enter"],
      label: "Go to the first that is left",
      run: () => this.#go(queue.nextOpen(-1)),
    };
    this.#offer(queue.samples.length ? [again, ...this.#moves().slice(isEnd ? 1 : 0)] : []);
  }

  /**
   * Bring the count, the tally and the message up to date.
   * @param {Error} [error]
   */
  #tell(error) {
    const { queue } = this;
    const [left, all] = [queue.left, queue.samples.length].map((count) =>
      count.toLocaleString("en"),
    );
    this.#count.replaceChildren(element("b", "", `${left} left`), ` of ${all} · ${this.title}`);
    this.#body.querySelector(".tally")?.replaceChildren(...tally(queue));
    this.#complaint = error?.message ?? this.#complaint;
    const trouble = this.#complaint || [...queue.troubles.values()].at(-1);
    this.#message.textContent = trouble || (queue.unsaved ? "Saving…" : queue.news);
    this.#message.classList.toggle("trouble", Boolean(trouble));
    return undefined;
  }
}

/** @param {Screen} screen The lines above the pictures. */
function about({ file, status, reason, advice, attack, facts, note, tags }) {
  const verdict = element("b", `chip ${status}`, reason ? `${status}: ${reason}` : status);
  const marks = [...facts, ...tags.map((tag) => `#${tag}`)].join(" · ");
  return [
    element("h2", "", file),
    element("p", "", verdict, attack && element("b", "chip attack", `attack: ${attack}`), advice),
    element("p", "facts", note && element("b", "", `Note: ${note} `), marks),
  ];
}

/**
 * Make the capture change places with the picture that was last pointed at, or else the first.
 * @param {HTMLElement | null} capture
 * @param {HTMLElement[]} figures
 */
function flicker(capture, figures) {
  let [wanted, swapped] = [figures[0], /** @type {HTMLElement | null} */ (null)];
  for (const each of figures) each.onpointermove = () => (wanted = each);
  return () => {
    const other = swapped ?? wanted;
    if (!capture || !other) return;
    const place = new Text();
    capture.replaceWith(place);
    other.replaceWith(capture);
    place.replaceWith(other);
    swapped = swapped ? null : other;
  };
}

/** @param {import("./queue.js").Queue} queue What was done, for the end of the queue. */
function tally({ samples, done, steps, left, troubles }) {
  if (!samples.length) {
    const next =
      "To go through other samples, choose a saved view or a filter, or select some in the grid.";
    return [element("h2", "", "Nothing to review here"), element("p", "", next)];
  }
  const became = (/** @type {string} */ status) =>
    Object.values(done).filter((s) => s === status).length;
  const given = (/** @type {string} */ ask) =>
    new Set(steps.filter((s) => s.ask === ask).map((s) => s.sample)).size;
  const counts = Object.entries({
    accepted: became("accepted"),
    rejected: became("rejected"),
    "waiting for a build to end": became("waiting"),
    "being saved": became("saving"),
    "left undecided": left,
  });
  const also = Object.entries({
    relabelled: given("relabel"),
    "with new corners": given("corners"),
  });
  const [outcome, ways] = [counts, also].map((pairs) =>
    pairs
      .flatMap(([words, count]) => (count ? [`${count.toLocaleString("en")} ${words}`] : []))
      .join(", "),
  );
  return [
    element("h2", "", left ? "That was the last" : "All done"),
    element("p", "", `${outcome}.`, ways && ` Among them: ${ways}.`),
    ...[...troubles.values()].map((trouble) => element("p", "trouble", trouble)),
  ];
}
