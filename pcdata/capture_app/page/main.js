// The page's one loop: take a picture, send it, show the reply. All judging is the server's.

import * as camera from "./camera.js";
import { element, recall, remember } from "./dom.js";
import { Trouble, getSetup, send } from "./link.js";
import * as screen from "./screen.js";
import * as settings from "./settings.js";

const RETRY_MS = 1000;
const IDLE_MS = 50;

const start = element("start", HTMLButtonElement);
/** @type {{file: File, fields: Record<string, string>}[]} Stills that pcdata does not have yet. */
const stills = [];
/** @type {Promise<WakeLockSentinel | undefined> | undefined} */
let awake;
let running = false;
let mode = "";
// The tally is of this phone and this run, whose token is in the address.
let kept = recall("run") === location.search ? Number(recall("kept")) : 0;
let stillsKept = 0;
let stillsRefused = /** @type {string[]} */ ([]);

start.addEventListener("click", () => {
  run(!running);
  screen.say(running ? "Starting the camera…" : `Stopped.${safety()}`);
});
for (const input of [element("still", HTMLInputElement), element("gallery", HTMLInputElement)]) {
  input.addEventListener("click", () => run(false)); // the phone's own camera needs the lens
  input.addEventListener("change", () => {
    const fields = settings.chosen();
    stills.push(...[...(input.files ?? [])].map((file) => ({ file, fields: { ...fields, name: file.name } })));
    input.value = "";
  });
}
document.addEventListener("visibilitychange", () => {
  if (!running) return;
  keepAwake(!document.hidden); // the browser lets go of the lock whenever the page is hidden
  screen.say(`Paused while the screen was off.${safety()}`);
});
addEventListener("beforeunload", (event) => stills.length && event.preventDefault());

for (;;) {
  try {
    if (!mode) await setUp();
    else if (stills.length) await sendStill();
    else if (running && !document.hidden) await sendFrame();
    else await pause(IDLE_MS);
  } catch (error) {
    const trouble = error instanceof Trouble ? error : new Trouble(`${error}. Reload the page.`, false);
    const waiting = stills.length ? ` Photos not sent yet: ${stills.length}.` : "";
    if (!trouble.mayPass) run(false);
    screen.say(trouble.message + safety() + waiting, "trouble");
    await pause(RETRY_MS);
  }
}

async function setUp() {
  const setup = await getSetup();
  settings.offer(setup);
  document.body.dataset.mode = mode = setup.mode;
  start.disabled = false;
  screen.showTally(kept, null);
  screen.say(mode === "verify" ? "Press Start, and show a card." : `Check the settings, then press Start.${safety()}`);
}

async function sendFrame() {
  const frame = await camera.grab();
  if (!running) return camera.close(); // Stop was pressed while the camera opened
  if (!frame) return pause(IDLE_MS);
  const reply = await send("frame", frame, settings.chosen());
  count(reply);
  if (running && !document.hidden) screen.show(reply);
}

async function sendStill() {
  const [{ file, fields }] = stills;
  screen.say(`Sending photos: ${stills.length} left.`);
  let last;
  try {
    const reply = await send("still", file, fields);
    count(reply);
    last = reply.say;
    if (reply.stored) stillsKept += 1;
    else stillsRefused.push(`${file.name}: ${last}`);
  } catch (error) {
    if (!(error instanceof Trouble) || error.mayPass) throw error;
    stillsRefused.push(`${file.name}: ${error.message}`);
  }
  stills.shift();
  if (stills.length) return;
  const total = stillsKept + stillsRefused.length;
  const summary = `Photos kept: ${stillsKept} of ${total}.`;
  if (stillsRefused.length) screen.say(`${summary} ${stillsRefused.slice(0, 3).join(" ")}`, "trouble");
  else screen.say(total === 1 ? `${summary} ${last}` : summary);
  [stillsKept, stillsRefused] = [0, []];
}

/** @param {import("./link.js").Reply} reply */
function count(reply) {
  if (mode !== "capture") return;
  kept += reply.kept;
  remember("run", location.search);
  remember("kept", String(kept));
  screen.showTally(kept, reply.missing);
}

function safety() {
  return kept && mode === "capture" ? " All that was kept is saved." : "";
}

/** @param {boolean} on */
function run(on) {
  running = on;
  start.textContent = on ? "Stop" : "Start";
  document.body.classList.toggle("running", on);
  keepAwake(on);
  if (!on) camera.close();
}

/** @param {boolean} on */
function keepAwake(on) {
  awake?.then((lock) => lock?.release());
  awake = on ? navigator.wakeLock?.request("screen").catch(() => undefined) : undefined;
}

/** @param {number} ms */
function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
