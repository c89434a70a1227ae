// Which command a key means, and what becomes of a finger's slips: a key that is held or pressed
// twice, and a card's number whose first digit is also a candidate's mark.

/** @typedef {import("./elements.js").Command} Command */

const TYPING = "textarea, input:not([type=checkbox], [type=range]), .MuiModal-root *";
/** Nobody judges a face this fast, so a verdict that is given again so soon is a double press. */
const DOUBLE_MS = 250;
/** A digit or Enter that follows a digit so soon shows that a number is being typed. */
const NUMBER_MS = 700;
/** A number that is typed more slowly than that gets a warning, at its Enter or its next digit. */
const SLOW_NUMBER_MS = 4000;

export class Keyboard {
  /** What the keys do now. @type {Command[]} */ commands = [];
  #verdict = { key: "", at: -Infinity };
  /** The key that ran the last command, while no other has been pressed. */ #held = "";
  /** The digit that has just named a candidate.
   * @type {{digit: string, at: number, settle: (next: string) => void} | undefined} */
  #pick;

  /**
   * @param {HTMLElement} own Holds the panel's own text fields.
   * @param {(error?: Error) => void} tell Hears of each command, and of what went wrong with it.
   */
  constructor(own, tell) {
    this.own = own;
    this.tell = tell;
    addEventListener("keydown", this.#press, true);
  }

  close() {
    removeEventListener("keydown", this.#press, true);
  }

  /**
   * Run a command for its button. A double click gives one verdict.
   * @param {Command} command
   * @param {MouseEvent} event
   */
  click = (command, { detail, timeStamp }) => {
    if (detail < 2 || !command.isVerdict) this.#run(command, timeStamp);
  };

  /**
   * @param {Command} command
   * @param {number} at When it was pressed, which on a busy page is well before now.
   */
  #run(command, at) {
    if (!this.commands.includes(command)) return; // its sample has gone from the screen
    if (command.refusal) return this.tell(new Error(command.refusal));
    if (command.isVerdict) {
      const [last, key] = [this.#verdict, command.keys[0]];
      if (key === last.key && at - last.at < DOUBLE_MS) return;
      this.#verdict = { key, at };
    }
    Promise.resolve(command.run()).catch(this.tell);
    this.tell();
  }

  /**
   * Find out whether a digit that has just been pressed stands alone, as a candidate's mark.
   * @param {string} digit
   * @param {(digits: string) => void} onNumber Called at once if a second digit or Enter follows.
   * @returns {Promise<boolean>}
   */
  standsAlone(digit, onNumber) {
    return new Promise((resolve) => {
      const timer = setTimeout(() => resolve(true), NUMBER_MS);
      const settle = (/** @type {string} */ next) => {
        clearTimeout(timer);
        resolve(!next);
        if (next) onNumber(next === "Enter" ? digit : digit + next);
      };
      this.#pick = { digit, at: this.#verdict.at, settle };
    });
  }

  #press = (/** @type {KeyboardEvent} */ event) => {
    const { key, repeat, timeStamp } = event;
    const target = /** @type {Element} */ (event.target);
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (repeat && event.code === this.#held) return take(event);
    if (key === "Shift") return; // some keyboards need it for digits
    const [pick, isDigit] = [this.#pick, /^\d$/.test(key)];
    [this.#pick, this.#held] = [undefined, ""];
    const isOwn = this.own.contains(target) && ["Enter", "Escape"].includes(key);
    if (target.matches?.(TYPING) && !isOwn) return;

    const since = timeStamp - (pick?.at ?? -Infinity);
    const isNumber = (isDigit || key === "Enter") && since < NUMBER_MS;
    const command = this.commands.find(({ keys }) =>
      keys.some((each) => each.toLowerCase() === key.toLowerCase()),
    );
    pick?.settle(isNumber ? key : "");
    if (isNumber || command) take(event);
    if ((isNumber || command) && !key.startsWith("Arrow")) this.#held = event.code;
    if (isNumber) return;
    if (command) this.#run(command, timeStamp);
    if (since < SLOW_NUMBER_MS && (key === "Enter" || (isDigit && !command?.isVerdict))) {
      const fix = "If you meant a card's number, undo that with U, and press N before you type it";
      this.tell(new Error(`${pick?.digit} named the candidate with that mark. ${fix}.`));
    }
  };
}

/** @param {KeyboardEvent} event Keep it from the App and from any text field. */
function take(event) {
  event.preventDefault();
  event.stopPropagation();
}
