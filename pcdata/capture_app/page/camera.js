// The camera: its frames as JPEGs, and the lenses, zoom and torch where the browser has them.

import { element, recall, remember } from "./dom.js";
import { Trouble } from "./link.js";

const QUALITY = 0.92;
/** @type {Record<string, string>} */
const FIXES = {
  NotAllowedError: "The camera was denied. Allow it in the browser's settings for this site, then press Start.",
  NotFoundError: "There is no camera. Connect one, then press Start.",
  NotReadableError: "Another app has the camera. Close it, then press Start.",
};

const video = element("video", HTMLVideoElement);
const lens = element("lens", HTMLSelectElement);
const zoom = element("zoom", HTMLInputElement);
const zoomLabel = element("zoom-label", HTMLLabelElement);
const torch = element("torch", HTMLButtonElement);
const canvas = document.createElement("canvas");

/** @type {MediaStreamTrack | undefined} */
let track;

lens.addEventListener("change", () => {
  remember("lens", lens.value);
  track?.stop(); // the next frame opens the chosen one
});
zoom.addEventListener("input", () => constrain({ zoom: zoom.valueAsNumber }));
torch.addEventListener("click", () => {
  const on = torch.getAttribute("aria-pressed") !== "true";
  torch.setAttribute("aria-pressed", String(on));
  constrain({ torch: on });
});

/**
 * Take a frame. It opens the camera if need be, as after a locked screen.
 * @returns {Promise<Blob | null>} Null while the camera has no picture.
 */
export async function grab() {
  if (track?.readyState !== "live") await open();
  if (video.paused) await video.play().catch(() => {});
  if (track?.muted || video.paused || video.readyState < video.HAVE_CURRENT_DATA) return null;
  if (canvas.width !== video.videoWidth || canvas.height !== video.videoHeight) {
    Object.assign(canvas, { width: video.videoWidth, height: video.videoHeight });
  }
  canvas.getContext("2d", { alpha: false })?.drawImage(video, 0, 0);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", QUALITY));
}

export function close() {
  track?.stop();
  video.srcObject = null;
  lens.hidden = zoomLabel.hidden = torch.hidden = true;
}

async function open() {
  const chosen = recall("lens");
  const size = { width: { ideal: 1920 }, height: { ideal: 1080 } };
  const which = chosen ? { deviceId: { exact: chosen } } : { facingMode: "environment" };
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { ...size, ...which } });
  } catch (error) {
    const name = error instanceof Error ? error.name : "";
    if (chosen && name !== "NotAllowedError") {
      remember("lens", ""); // it is gone, or has another id now
      return open();
    }
    throw new Trouble(FIXES[name] ?? "The camera cannot be opened. Reload the page.", false);
  }
  [track] = video.srcObject.getVideoTracks();
  await offerControls(track);
}

/** @param {MediaStreamTrack} track */
async function offerControls(track) {
  const cameras = (await navigator.mediaDevices.enumerateDevices()).filter((d) => d.kind === "videoinput");
  lens.replaceChildren(...cameras.map((d, at) => new Option(d.label || `Camera ${at + 1}`, d.deviceId)));
  lens.hidden = cameras.length < 2;
  /** @type {MediaTrackSettings & {zoom?: number}} */
  const now = track.getSettings();
  lens.value = now.deviceId ?? "";
  /** @type {MediaTrackCapabilities & {zoom?: {min: number, max: number, step?: number}, torch?: boolean}} */
  const can = track.getCapabilities?.() ?? {};
  zoomLabel.hidden = !can.zoom;
  if (can.zoom) Object.assign(zoom, { min: can.zoom.min, max: can.zoom.max, step: can.zoom.step ?? 0.1, value: now.zoom });
  torch.hidden = !can.torch;
  torch.setAttribute("aria-pressed", "false");
}

/** @param {object} wanted */
function constrain(wanted) {
  track?.applyConstraints({ advanced: [wanted] }).catch(() => {});
}
