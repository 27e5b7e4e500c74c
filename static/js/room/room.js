// The reading room's state, and the actions that change it.
import { json, one, request, toast } from "../common.js";
import { bounds } from "./geometry.js";
import { Panels } from "./panels.js";
import { ReadForm } from "./read-form.js";
import { RoiStore } from "./roi-store.js";
import { Stage } from "./stage.js";

const POLL_MS = 400;

export class Room extends EventTarget {
  state = null;
  prior = null;
  /** "all" views, "one" view, or one view to "compare" overlays on. */
  mode = "all";
  tool = "pan";
  overlay = "gradcam";
  /** null stands for each overlay's own threshold. */
  threshold = null;
  contour = false;
  weaker = false;
  inverted = false;
  view = null;
  finding = null;
  roi = null;
  draft = null;
  ruler = null;
  #poll;
  #seen = "";

  constructor(caseId) {
    super();
    this.url = `/cases/${caseId}/state`;
    this.rois = new RoiStore({
      changed: () => this.set({}),
      status: (text, failed) => Object.assign(one("#saving"), { textContent: text }).classList.toggle("warn", failed),
      saved: () => this.panels.loadOverlaps(),
      refused: () => this.refresh().then(() => this.panels.loadOverlaps()),
    });
    this.stage = new Stage(this);
    this.panels = new Panels(this);
    this.readForm = new ReadForm(this);
  }

  get activeView() {
    return this.state.views.find((view) => view.id === this.view) ?? this.state.views[0];
  }

  get findings() {
    const marks = this.state.views.flatMap((view) => view.findings.map((mark) => ({ ...mark, view: view.id })));
    return marks.sort((a, b) => a.asked - b.asked || (a.asked ? a.id - b.id : b.score - a.score));
  }

  set(changes) {
    Object.assign(this, changes);
    if (!this.state) return;
    this.stage.update();
    this.panels.markChosen();
    this.dispatchEvent(new Event("change"));
  }

  /** Fetches the case, and goes on doing so while any of it is being analysed. */
  async refresh({ changed = false } = {}) {
    const revision = this.rois.revision;
    const again = (delay) => {
      clearTimeout(this.#poll);
      this.#poll = setTimeout(() => this.refresh(), delay);
    };
    const state = await json(this.url, { headers: { "X-Background": "1" } }).catch((error) => {
      if (!error.status || error.status >= 500) again(5 * POLL_MS);
      throw error;
    });
    if (state.pending) again(POLL_MS);
    this.rois.load(state.rois, revision);
    this.state = state;
    const kept = this.findings.some((mark) => mark.id === this.finding);
    this.set({ finding: kept ? this.finding : null });
    this.readForm.follow(state);
    const seen = JSON.stringify({ ...state, rois: null });
    if (changed || seen !== this.#seen) this.panels.loadAll();
    this.#seen = seen;
  }

  toggleFullSize() {
    this.set({ mode: this.mode === "all" ? "one" : "all" });
  }

  chooseFinding(id, { zoom = false } = {}) {
    const mark = this.findings.find((finding) => finding.id === id);
    if (!mark) return;
    this.#choose({ finding: id, view: mark.view }, zoom && mark.outline);
    this.panels.showTab("tab-findings");
    this.panels.loadFinding();
  }

  chooseRoi(id, { zoom = false } = {}) {
    const roi = this.rois.get(id);
    this.#choose({ roi: roi?.id ?? null, view: roi?.image_id ?? this.view }, zoom && roi?.points);
    if (roi) this.panels.showTab("tab-rois");
  }

  addRoi(fields) {
    const id = this.rois.add(fields);
    this.tool = "pan";
    this.chooseRoi(id);
  }

  async explain(viewId, points) {
    this.set({ tool: "pan" });
    const { id } = await json(`/api/v1/images/${viewId}/findings`, { method: "POST", body: { points } });
    await this.refresh();
    this.chooseFinding(id);
  }

  /** `key` is a view's id and the candidate's place in its list. */
  explainWeaker(key) {
    const [viewId, index] = key.split(" ").map(Number);
    const { centre, outline } = this.state.views.find((view) => view.id === viewId).weaker[index];
    this.#choose({ view: viewId }, outline);
    return this.explain(viewId, [centre]);
  }

  async mask(viewId, points) {
    this.set({ tool: "pan" });
    await request(`/images/${viewId}/masks`, { method: "POST", body: { points } });
    await this.refresh();
  }

  explainRoi() {
    const { image_id: viewId, points } = this.rois.get(this.roi);
    const [left, top, right, bottom] = bounds(points);
    return this.explain(viewId, points.length > 2 ? points : [[left, top], [right, top], [right, bottom], [left, bottom]]);
  }

  async hangBeside(caseId) {
    if (this.prior?.id === caseId) return this.set({ prior: null });
    const prior = await json(`/cases/${caseId}/state`);
    const matches = (view) => prior.views.some((other) => other.side === view.side && other.view === view.view);
    const view = [this.activeView, ...this.state.views].find(matches);
    if (view) this.set({ prior, mode: "one", view: view.id });
    else toast("That study has no view of the same side and projection as this one.");
  }

  #choose(changes, outline) {
    this.set({ ...changes, mode: outline && this.mode === "all" ? "one" : this.mode });
    if (outline) this.stage.zoomTo(outline);
  }
}
