// Dragging a card's corners on its photo, beside the card that they would give.
import { element } from "./elements.js";

/**
 * @typedef {[number, number]} Point In pixels of the upright photo.
 * @typedef {{size: Point, corners: Point[] | null, card_mm: Point}} CardOutline
 */

const RESULT_PX = 320;
const AROUND_CARD = 0.3;

export class CornerEditor {
  /**
   * @param {CardOutline} outline
   * @param {HTMLImageElement} photo A preview, smaller than the photo.
   * @param {(corners: Point[]) => Promise<Point[]>} upright Reorders them from the card's top left.
   */
  constructor({ size, corners, card_mm }, photo, upright) {
    this.size = size;
    this.upright = upright;
    this.corners = corners ?? middleOf(size, card_mm);
    this.isWhole = !corners;
    this.image = svg("image", {
      href: photo.src,
      x: -0.5,
      y: -0.5,
      width: size[0],
      height: size[1],
    });
    this.shape = svg("g", {});
    this.canvas = /** @type {SVGSVGElement} */ (svg("svg", {}));
    this.canvas.append(this.image, this.shape);
    this.canvas.onpointerdown = (event) => this.#drag(event);

    const scale = RESULT_PX / Math.max(...card_mm);
    this.resultSize = card_mm.map((mm) => mm * scale);
    this.photo = photo;
    const result = element("div", "result", photo);
    Object.assign(result.style, {
      width: `${this.resultSize[0]}px`,
      height: `${this.resultSize[1]}px`,
    });
    const hint = "Drag each ring to a corner of the card. pcdata finds which way up it is.";
    const side = element(
      "div",
      "side",
      element("b", "", "The result"),
      result,
      element("p", "", hint),
    );
    this.root = element("div", "corners", this.canvas, side);
    this.#frame();
    this.#findTop();
  }

  turn() {
    this.corners = [...this.corners.slice(1), this.corners[0]];
    this.#draw();
  }

  zoom() {
    this.isWhole = !this.isWhole;
    this.#frame();
  }

  /** Show the card with some room around it, or else the whole photo. */
  #frame() {
    const points = this.isWhole ? [[0, 0], this.size, ...this.corners] : this.corners;
    const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
    const [left, top] = [Math.min(...xs), Math.min(...ys)];
    const [width, height] = [Math.max(...xs) - left, Math.max(...ys) - top];
    const room = Math.max(width, height) * (this.isWhole ? 0.04 : AROUND_CARD);
    this.canvas.setAttribute(
      "viewBox",
      `${left - room} ${top - room} ${width + 2 * room} ${height + 2 * room}`,
    );
    this.#draw();
  }

  #draw() {
    const { width, height } = this.canvas.viewBox.baseVal;
    const rings = this.corners.map(([cx, cy]) =>
      svg("circle", { cx, cy, r: Math.max(width, height) / 55 }),
    );
    this.shape.replaceChildren(svg("polygon", { points: this.corners.join(" ") }), ...rings);
    const [across, down] = this.resultSize;
    const toPhoto = new DOMMatrix().scale(this.size[0] / this.photo.naturalWidth);
    const toResult = new DOMMatrix().scale(across, down).multiply(squareTo(this.corners).inverse());
    this.photo.style.transform = toResult.multiply(toPhoto).toString();
  }

  /** @param {PointerEvent} down The nearest corner follows the pointer until it is let go. */
  #drag(down) {
    /** @type {(event: PointerEvent) => Point} */
    const placeOf = ({ clientX, clientY }) => {
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(
        this.canvas.getScreenCTM()?.inverse(),
      );
      return [x, y];
    };
    const [x, y] = placeOf(down);
    const distances = this.corners.map((corner) => Math.hypot(corner[0] - x, corner[1] - y));
    const nearest = distances.indexOf(Math.min(...distances));
    const move = (/** @type {PointerEvent} */ event) => {
      this.corners = this.corners.map((corner, at) => (at === nearest ? placeOf(event) : corner));
      this.#draw();
    };
    move(down);
    this.canvas.setPointerCapture(down.pointerId);
    this.canvas.onpointermove = move;
    this.canvas.onlostpointercapture = () => {
      this.canvas.onpointermove = null;
      this.#findTop();
    };
  }

  async #findTop() {
    const asked = this.corners;
    // Halfway through, the four may outline no card. Saving them says so.
    const turned = await this.upright(asked).catch(() => asked);
    if (this.corners !== asked) return;
    this.corners = turned;
    this.#draw();
  }
}

/**
 * @param {Point} size
 * @param {Point} card_mm
 * @returns {Point[]} A card in the middle of the photo.
 */
function middleOf([width, height], [across, down]) {
  const scale = Math.min(width / across, height / down) / 4;
  return [
    [-1, -1],
    [1, -1],
    [1, 1],
    [-1, 1],
  ].map(([x, y]) => [width / 2 + x * across * scale, height / 2 + y * down * scale]);
}

/** @param {Point[]} corners The homography that takes the unit square to them. */
function squareTo([[x0, y0], [x1, y1], [x2, y2], [x3, y3]]) {
  const [sumX, sumY] = [x0 - x1 + x2 - x3, y0 - y1 + y2 - y3];
  const area = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2) || Number.EPSILON;
  const g = (sumX * (y3 - y2) - (x3 - x2) * sumY) / area;
  const h = ((x1 - x2) * sumY - sumX * (y1 - y2)) / area;
  const columns = [
    [x1 - x0 + g * x1, y1 - y0 + g * y1, 0, g],
    [x3 - x0 + h * x3, y3 - y0 + h * y3, 0, h],
    [0, 0, 1, 0],
    [x0, y0, 0, 1],
  ];
  return new DOMMatrix(columns.flat());
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function svg(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, `${value}`);
  return made;
}
