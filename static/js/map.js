// The map of known cases, on a canvas.
import { json, make, one } from "./common.js";
import { pictureOf } from "./known-case.js";

// Okabe and Ito's palette, which stays distinct for every kind of colour vision.
const PALETTE = ["#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00", "#ffffff"];
const NEUTRAL = "#59636c";

export const loadPoints = (metric) => json(`/atlas/points?metric=${metric}`);
export const loadMarks = (metric, caseId) => json(`/atlas/marks?${new URLSearchParams({ metric, case: caseId })}`);

export class AtlasMap {
  #canvas;
  #preview = make("figure", { className: "preview", hidden: true }, make("img", { alt: "" }), make("figcaption"));
  #view = { zoom: 1, x: 0, y: 0 };
  #scene = { points: [], marks: [], colourBy: "label", keep: () => true };
  #drawn = [];

  constructor(root, onOpen) {
    this.root = root;
    this.#canvas = one("canvas", root);
    root.append(this.#preview);
    new ResizeObserver(() => this.#draw()).observe(this.#canvas);
    let travelled = 0;
    const handlers = {
      wheel: (event) => this.#zoom(event),
      pointerdown: () => (travelled = 0),
      pointerleave: () => (this.#preview.hidden = true),
      pointermove: (event) => {
        if (!event.buttons) return this.#hover(event);
        travelled += Math.hypot(event.movementX, event.movementY);
        this.#view.x += event.movementX;
        this.#view.y += event.movementY;
        this.#draw();
      },
      click: (event) => travelled < 4 && this.#pointAt(event) && onOpen(this.#pointAt(event)),
    };
    for (const [type, handler] of Object.entries(handlers)) this.#canvas.addEventListener(type, handler, { passive: false });
  }

  show(changes) {
    if (changes.points && changes.points !== this.#scene.points) this.#view = { zoom: 1, x: 0, y: 0 };
    const { points, colourBy } = Object.assign(this.#scene, changes);
    const field = colourBy === "predicted" ? "label" : colourBy;
    const values = [...new Set(points.map((point) => point[field]))].filter((value) => value && value !== "background").sort();
    this.colours = new Map(values.map((value, index) => [value, PALETTE[index % PALETTE.length]]));
    const entries = [...this.colours, [field === "label" ? "background" : "not recorded", NEUTRAL]];
    one(".key", this.root).replaceChildren(
      ...entries.map(([value, colour]) => {
        const item = make("li", {}, value);
        item.style.setProperty("--swatch", colour);
        return item;
      }),
    );
    this.#draw();
  }

  #projection(width, height) {
    const extent = (axis) => this.#scene.points.reduce(([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])], [0, 0]);
    const [[left, right], [top, bottom]] = [extent("x"), extent("y")];
    const { zoom, x, y } = this.#view;
    const scale = 0.88 * zoom * Math.min(width / (right - left), height / (bottom - top));
    return (px, py) => [width / 2 + x + (px - (left + right) / 2) * scale, height / 2 + y + (py - (top + bottom) / 2) * scale];
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    const { points, marks, colourBy, keep } = this.#scene;
    if (!points.length || !width) return;
    Object.assign(this.#canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = this.#canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const project = this.#projection(width, height);
    const radius = Math.min(5, Math.max(1.7, (width / 380) * this.#view.zoom ** 0.4));
    const dot = ([x, y], size, colour) => {
      pen.fillStyle = colour;
      pen.beginPath();
      pen.arc(x, y, size, 0, 2 * Math.PI);
      pen.fill();
    };
    this.#drawn = points.filter(keep).map((point) => [point, project(point.x, point.y)]);
    pen.globalAlpha = 0.75;
    for (const [point, at] of this.#drawn) dot(at, radius, this.colours.get(point[colourBy]) ?? NEUTRAL);
    Object.assign(pen, { globalAlpha: 1, font: "12px system-ui", textAlign: "center" });
    for (const mark of marks) {
      const [x, y] = project(...mark.position);
      Object.assign(pen, { strokeStyle: "#ffffffb0", lineWidth: 1 });
      pen.beginPath();
      for (const point of mark.neighbours.map((number) => points[number]).filter(Boolean)) {
        pen.moveTo(x, y);
        pen.lineTo(...project(point.x, point.y));
      }
      pen.stroke();
      dot([x, y], 6.5, "#000");
      dot([x, y], 4.5, "#fff");
      const label = [mark.name, Math.min(Math.max(x, 32), width - 32), Math.max(y - 11, 12)];
      Object.assign(pen, { strokeStyle: "#000", lineWidth: 3 });
      pen.strokeText(...label);
      pen.fillText(...label);
    }
  }

  #zoom(event) {
    event.preventDefault();
    const view = this.#view;
    const factor = Math.min(60, Math.max(1, view.zoom * Math.exp(-event.deltaY / 400))) / view.zoom;
    const [x, y] = [event.offsetX - this.#canvas.clientWidth / 2, event.offsetY - this.#canvas.clientHeight / 2];
    this.#view = { zoom: view.zoom * factor, x: x + (view.x - x) * factor, y: y + (view.y - y) * factor };
    this.#draw();
  }

  #pointAt({ offsetX, offsetY }) {
    let [nearest, least] = [null, 9];
    for (const [point, [x, y]] of this.#drawn) {
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < least) [nearest, least] = [point, distance];
    }
    return nearest;
  }

  #hover(event) {
    const point = this.#pointAt(event);
    const preview = this.#preview;
    preview.hidden = !point;
    this.#canvas.style.cursor = point ? "pointer" : "grab";
    if (!point) return;
    if (one("img", preview).getAttribute("src") !== pictureOf(point)) one("img", preview).src = pictureOf(point);
    one("figcaption", preview).textContent = [point.label, point.shape, point.margins].filter(Boolean).join(", ");
    const fitsRight = event.offsetX + preview.offsetWidth + 12 < this.#canvas.clientWidth;
    preview.style.left = `${fitsRight ? event.offsetX + 12 : event.offsetX - preview.offsetWidth - 12}px`;
    preview.style.top = `${Math.max(0, Math.min(event.offsetY, this.root.clientHeight - preview.offsetHeight))}px`;
  }
}
