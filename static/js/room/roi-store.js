// The ROIs on the page, with undo, and saving that keeps trying until the server has confirmed.
import { json, request, toast } from "../common.js";

const RETRY_MS = 2000;

export class RoiStore {
  #rois = new Map();
  #versions = new Map();
  #unsaved = new Map();
  #history = { undo: [], redo: [] };
  #saving = null;
  /** Goes up with every edit and every save, so that a listing fetched before one can be told apart. */
  revision = 0;

  /** `listeners` are changed(), status(text, failed), saved() and refused(). */
  constructor(listeners) {
    this.listeners = listeners;
  }

  get list() {
    return [...this.#rois.values()];
  }

  get dirty() {
    return this.#unsaved.size > 0;
  }

  get(id) {
    return this.#rois.get(id);
  }

  /** Takes the server's listing, unless this page knows something newer. */
  load(rois, revision) {
    if (this.dirty || revision !== this.revision) return;
    this.#rois = new Map(rois.map((roi) => [roi.id, roi]));
    this.#versions = new Map(rois.map((roi) => [roi.id, roi.version]));
  }

  add(fields) {
    // randomUUID is missing on pages served over plain HTTP.
    const id = crypto.getRandomValues(new BigUint64Array(2)).reduce((text, part) => text + part.toString(36), "");
    this.edit(id, { id, own: true, editable: true, ...fields });
    return id;
  }

  /** Replaces an ROI, or deletes it if `roi` is undefined. */
  edit(id, roi) {
    this.#history.undo.push([id, this.get(id)]);
    this.#history.redo = [];
    this.#apply(id, roi);
  }

  step(direction) {
    const [id, roi] = this.#history[direction].pop() ?? [];
    if (!id) return;
    this.#history[direction === "undo" ? "redo" : "undo"].push([id, this.get(id)]);
    this.#apply(id, roi);
  }

  async settled() {
    await this.#saving;
  }

  #apply(id, roi) {
    this.#unsaved.set(id, (roi ?? this.get(id)).image_id);
    if (roi) this.#rois.set(id, roi);
    else this.#rois.delete(id);
    this.revision += 1;
    this.listeners.changed();
    this.#saving ??= this.#saveAll().finally(() => (this.#saving = null));
  }

  async #saveAll() {
    let refused = false;
    this.listeners.status("Saving", false);
    while (this.dirty) {
      const [[id, imageId]] = this.#unsaved;
      try {
        await this.#save(id, imageId);
      } catch (error) {
        if (error.status >= 400 && error.status < 500 && error.status !== 401) {
          toast(`${error.message} Your last change to it was not saved.`);
          this.#unsaved.delete(id);
          this.#history = { undo: [], redo: [] };
          refused = true;
        } else {
          this.listeners.status(error.status === 401 ? "Not saved: sign in again in another tab" : "Not saved yet: trying again", true);
          await new Promise((done) => setTimeout(done, RETRY_MS));
        }
      }
    }
    this.revision += 1;
    this.listeners.status(refused ? "Not saved" : "Saved", refused);
    this.listeners[refused ? "refused" : "saved"]();
  }

  async #save(id, imageId) {
    const [roi, version] = [this.get(id), this.#versions.get(id) ?? 0];
    const url = `/api/v1/images/${imageId}/rois/${id}`;
    if (roi) {
      const saved = await json(url, { method: "PUT", body: { ...roi, version } });
      this.#versions.set(id, saved.version);
      Object.assign(this.get(id) ?? {}, { name: saved.name });
      this.listeners.changed();
    } else {
      await request(`${url}?version=${version}`, { method: "DELETE" });
      this.#versions.delete(id);
    }
    if (this.get(id) === roi) this.#unsaved.delete(id);
  }
}
