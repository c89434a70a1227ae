// What the operator sees: outlines over the picture, one sentence, the tally and a verdict.

import { element } from "./dom.js";

const READING_MS = 1200; // advice stays this long, or nobody could read it
const COLOURS = { kept: "#35e06f", seen: "#ffffff", done: "#58a6ff", poor: "#ffb020" };
/** @type {Record<string, string>} */
const VERDICTS = {
  genuine: "Genuine",
  mismatch: "Mismatch",
  "bad-signature": "Bad signature",
};

const video = element("video", HTMLVideoElement);
const overlay = element("overlay", HTMLCanvasElement);
const messages = element("messages", HTMLDivElement);
const sentence = element("say", HTMLParagraphElement);
const verdict = element("verdict", HTMLParagraphElement);
const text = element("text", HTMLParagraphElement);
const tally = element("tally", HTMLParagraphElement);

let advisedAt = -Infinity;

/** @param {import("./link.js").Reply} reply */
export function show(reply) {
  draw(reply.outlines);
  const isUrgent = reply.verdict || !verdict.hidden;
  if (isUrgent || (reply.say !== sentence.textContent && performance.now() - advisedAt > READING_MS)) {
    showWords(reply.say, reply.verdict ? (reply.verdict === "genuine" ? "genuine" : "refused") : "");
    advisedAt = performance.now();
  }
  put(verdict, reply.verdict && VERDICTS[reply.verdict]);
  put(text, reply.text);
}

/**
 * Say something at once, and take away all that rested on the last frame.
 * @param {string} words
 * @param {"" | "trouble"} tone
 */
export function say(words, tone = "") {
  draw([]);
  put(verdict, null);
  put(text, null);
  showWords(words, tone);
  advisedAt = -Infinity;
}

/**
 * @param {number} kept
 * @param {number | null} missing
 */
export function showTally(kept, missing) {
  const rest = missing === null ? "" : `, ${missing.toLocaleString("en")} to go`;
  tally.textContent = `${kept.toLocaleString("en")} kept${rest}`;
}

/**
 * @param {string} words
 * @param {string} tone
 */
function showWords(words, tone) {
  put(sentence, words);
  messages.dataset.tone = tone;
}

/**
 * A screen reader speaks at every change, so the same words are not written again.
 * @param {HTMLElement} place
 * @param {string | null} words
 */
function put(place, words) {
  if (place.textContent !== (words ?? "")) place.textContent = words;
  place.hidden = !words;
}

/** @param {import("./link.js").Outline[]} outlines */
function draw(outlines) {
  // With the video's own shape, the canvas is fitted into the screen exactly as the video is.
  const scale = Math.min(video.clientWidth / video.videoWidth, video.clientHeight / video.videoHeight);
  const [width, height] = [video.videoWidth * scale || 1, video.videoHeight * scale || 1];
  Object.assign(overlay, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  overlay.ariaLabel = outlines.map((outline) => outline.label).join(", ");
  const pen = overlay.getContext("2d");
  if (!pen) return;
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "bold 15px system-ui", textAlign: "center", textBaseline: "middle", lineJoin: "round" });
  for (const { corners, state, label } of outlines) {
    const points = corners.map(([x, y]) => [x * width, y * height]);
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x, y);
    pen.closePath();
    Object.assign(pen, { strokeStyle: "#000", lineWidth: 5 }).stroke();
    Object.assign(pen, { strokeStyle: COLOURS[state], lineWidth: 3 }).stroke();
    if (!label) continue;
    const [x, y] = [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / 4);
    const room = pen.measureText(label).width + 12;
    Object.assign(pen, { fillStyle: "#000c" }).fillRect(x - room / 2, y - 12, room, 24);
    Object.assign(pen, { fillStyle: COLOURS[state] }).fillText(label, x, y);
  }
}
