// Requests to pcdata. They are plain ones, as iOS refuses WebSockets to a self-signed certificate.

/**
 * The types of `replies.py`.
 * @typedef {{corners: [number, number][], state: "kept" | "seen" | "done" | "poor", label: string}} Outline
 * @typedef {{say: string, outlines: Outline[], stored: boolean, kept: number, missing: number | null,
 *   verdict: string | null, text: string | null}} Reply
 * @typedef {{mode: "capture" | "verify", device: string | null, choices: Record<string, string[]>,
 *   planned_rigs: string[]}} Setup
 */

const PHONE = Math.random().toString(36).slice(2);
const PATIENCE_MS = { setup: 60_000, frame: 8_000, still: 120_000 };

/** A request that failed. Its message is a sentence for the operator. */
export class Trouble extends Error {
  /**
   * @param {string} message
   * @param {boolean} mayPass Whether the same request is worth sending again.
   */
  constructor(message, mayPass) {
    super(message);
    this.mayPass = mayPass;
  }
}

/** @returns {Promise<Setup>} */
export function getSetup() {
  return request("setup", {}, {});
}

/**
 * @param {"frame" | "still"} kind
 * @param {Blob} picture
 * @param {Record<string, string>} fields
 * @returns {Promise<Reply>}
 */
export function send(kind, picture, fields) {
  return request(kind, fields, { method: "POST", body: picture, headers: { "pcdata-phone": PHONE } });
}

/**
 * @param {keyof PATIENCE_MS} path
 * @param {Record<string, string>} fields
 * @param {RequestInit} init
 */
async function request(path, fields, init) {
  const signal = AbortSignal.timeout(PATIENCE_MS[path]);
  let response, answer;
  try {
    response = await fetch(`${path}?${new URLSearchParams(fields)}`, { ...init, signal });
    answer = await response.text();
  } catch {
    throw new Trouble("No connection. Check the Wi-Fi, and that pcdata is running.", true);
  }
  if (response.ok) return JSON.parse(answer);
  if (response.status === 403) {
    throw new Trouble("pcdata was started again. Open the new address that it shows.", true);
  }
  const isOurs = response.headers.get("content-type") === "application/json";
  const message = isOurs ? JSON.parse(answer).say : "pcdata failed on this picture. See its terminal.";
  throw new Trouble(message, isOurs && (response.status >= 500 || [408, 429].includes(response.status)));
}
