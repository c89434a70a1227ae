// A curator's way through a list of samples. The next ones are fetched ahead and decisions are saved
// behind, in order, so that no key waits for the server.
import { ask as askServer, loadImage } from "./server.js";

/**
 * @typedef {object} Picture
 * @property {string} path
 * @property {string} title
 * @property {string} role
 * @property {string | null} [label_id]
 * @property {number | null} [number]
 * @property {HTMLImageElement} [image]
 *
 * @typedef {object} Screen As `screens.py` makes it.
 * @property {string} sample_id
 * @property {string} seen
 * @property {string} file
 * @property {string} status
 * @property {string | null} reason
 * @property {string | null} advice
 * @property {string | null} attack
 * @property {string[]} facts
 * @property {string | null} note
 * @property {string[]} tags
 * @property {Picture | null} face
 * @property {Picture | null} card
 * @property {boolean} is_portrait
 * @property {Picture | null} own
 * @property {Picture[]} others
 * @property {string} default_reason
 * @property {Record<string, string>} refusals
 *
 * @typedef {{sample: string, step: string, ask: string, before: string | undefined}} Step
 */

const AHEAD = 6;
const STORAGE = "pcdata-review";

/** Shared by all queues, so that a new one starts from what the last one decided. */
let saving = Promise.resolve();
let unsaved = 0;
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

export class Queue {
  /** @type {string[]} */ samples = [];
  /** The place of the sample on show. Past the last one lies the end. */ at = 0;
  /** What each decided sample has become. @type {Record<string, string>} */ done = {};
  /** What can be undone, oldest first. @type {Step[]} */ steps = [];
  /** For each sample whose decision did not settle it: why. @type {Map<string, string>} */
  troubles = new Map();
  /** The reasons to offer for a rejection. @type {string[]} */ reasons = [];
  /** What the last decision came to. */ news = "";
  onSaved = () => {};
  /** @type {Map<string, Promise<Screen | undefined>>} */ #screens = new Map();
  /** @type {Map<string, Promise<unknown>>} */ #changing = new Map();

  /**
   * @param {{dataset_name: string}} context The dataset, view and selection, as FiftyOne's operators take them.
   * @param {string} key Names this piece of work, which goes on after a reload.
   * @param {string[]} opened The document to start at, if any.
   */
  constructor(context, key, opened) {
    this.context = context;
    this.key = key;
    this.opened = opened;
  }

  get left() {
    return this.samples.filter((sample) => !this.done[sample]).length;
  }

  get unsaved() {
    return unsaved;
  }

  async start() {
    await saving;
    const fresh = await askServer(this.context, "queue", { opened: this.opened });
    const stored = JSON.parse(sessionStorage.getItem(STORAGE) ?? "{}");
    const earlier = stored.key === this.key ? stored : { samples: [], done: {}, steps: [] };
    const wanted = new Set([
      ...fresh.samples,
      ...earlier.steps.map((/** @type {Step} */ s) => s.sample),
    ]);
    const all = [...new Set([...earlier.samples, ...fresh.samples])];
    this.samples = all.filter((sample) => wanted.has(sample));
    [this.done, this.steps, this.reasons] = [earlier.done, earlier.steps, fresh.reasons];
    for (const sample of fresh.unsure) delete this.done[sample]; // somebody has undone it
    for (const sample in this.done) if (this.done[sample] === "saving") delete this.done[sample];
    const place = this.samples.indexOf(fresh.opened[0] ?? earlier.current);
    this.goTo(place < 0 ? this.nextOpen(-1) : place);
  }

  /** @param {number} at */
  goTo(at) {
    this.at = Math.max(0, Math.min(at, this.samples.length));
    this.#remember();
  }

  /** @param {number} after The place of the next undecided sample after this one, or the end. */
  nextOpen(after) {
    const found = this.samples.findIndex((sample, at) => at > after && !this.done[sample]);
    return found < 0 ? this.samples.length : found;
  }

  /** The present sample with its pictures loaded, or undefined if it has been erased. */
  current() {
    const near = this.samples.slice(Math.max(0, this.at - 1), this.at + AHEAD);
    for (const sample of this.#screens.keys())
      if (!near.includes(sample)) this.#screens.delete(sample);
    const sample = this.samples[this.at];
    const screen = this.#screens.get(sample) ?? this.#fetch([sample])[0];
    const missing = near.slice(1).filter((each) => !this.#screens.has(each));
    if (missing.length > 1 || missing[0] === this.samples[this.at + 1]) this.#fetch(missing);
    return screen;
  }

  /**
   * Save a decision on the sample that a screen shows. A verdict counts as made at once.
   * @param {Screen} screen
   * @param {string} ask
   * @param {object} params
   * @param {Promise<boolean> | boolean} [isMeant] Nothing is saved until this is known.
   */
  decide({ sample_id: sample, seen, file }, ask, params, isMeant = true) {
    const before = this.done[sample];
    const isVerdict = !["note", "corners"].includes(ask);
    if (isVerdict) this.done[sample] = "saving";
    this.troubles.delete(sample);
    this.#screens.delete(sample);
    const saved = this.#inTurn(async () => {
      if (!(await isMeant)) return this.#mark(sample, before);
      try {
        const { step, status, summary } = await this.#save(ask, { sample, seen, ...params });
        if (step) this.steps.push({ sample, step, ask, before });
        if (ask !== "note") this.#mark(sample, status === "review" ? undefined : status);
        if (isVerdict && status === "review")
          this.troubles.set(sample, `${summary} Look at it again.`);
      } catch (error) {
        this.#mark(sample, before);
        this.troubles.set(sample, `Not saved, ${file}: ${/** @type {Error} */ (error).message}`);
      }
    });
    this.#changing.set(sample, saved);
    return saved;
  }

  /** Take back the last decision that was made here, and go to its sample. */
  undo() {
    return this.#inTurn(async () => {
      const last = this.steps.at(-1);
      if (!last) throw new Error("Nothing that was decided here is left to undo.");
      this.#screens.delete(last.sample);
      this.troubles.delete(last.sample);
      this.goTo(this.samples.indexOf(last.sample));
      try {
        await this.#save("undo", last);
        this.#mark(last.sample, last.before);
      } finally {
        this.steps.pop();
      }
    });
  }

  /**
   * @param {string} question
   * @param {object} params
   */
  ask(question, params) {
    return askServer({ dataset_name: this.context.dataset_name }, question, params);
  }

  /**
   * @param {string} ask
   * @param {object} params
   */
  async #save(ask, params) {
    const answer = await this.ask(ask, params);
    this.news = answer.summary;
    dispatchEvent(new CustomEvent("pcdata:show_changes", { detail: answer }));
    return answer;
  }

  /** @param {() => Promise<void>} work */
  #inTurn(work) {
    unsaved += 1;
    const turn = saving.then(work).finally(() => {
      unsaved -= 1;
      this.#remember();
      this.onSaved();
    });
    saving = turn.catch(() => {});
    return turn;
  }

  /**
   * @param {string} sample
   * @param {string | undefined} status
   */
  #mark(sample, status) {
    if (status) this.done[sample] = status;
    else delete this.done[sample];
  }

  /** @param {string[]} samples */
  #fetch(samples) {
    if (!samples.length) return [];
    /** @type {Promise<Screen[]>} */
    const answer = Promise.all(samples.map((each) => this.#changing.get(each))).then(() =>
      this.ask("screens", { samples }),
    );
    return samples.map((sample) => {
      const screen = answer.then((screens) =>
        withImages(screens.find((s) => s.sample_id === sample)),
      );
      screen.catch(() => this.#screens.delete(sample)); // asked for again when it is next wanted
      this.#screens.set(sample, screen);
      return screen;
    });
  }

  #remember() {
    const { key, samples, done, steps } = this;
    sessionStorage.setItem(
      STORAGE,
      JSON.stringify({ key, samples, done, steps, current: samples[this.at] }),
    );
  }
}

/** @param {Screen | undefined} screen */
async function withImages(screen) {
  const pictures = screen ? [screen.face, screen.card, screen.own, ...screen.others] : [];
  await Promise.all(
    pictures.map(async (each) => each && (each.image = await loadImage(each.path, screen?.seen))),
  );
  return screen;
}
