// The read's form. It tells the server what was on screen, so that nothing is signed unseen.
import { all, one } from "../common.js";

export class ReadForm {
  #panel = one("#read");
  #state = null;
  #kept = null;
  /** Whether it holds typing that has not reached the server. */
  typed = false;

  constructor(room) {
    this.#panel.addEventListener("input", () => (this.typed = true));
    this.#panel.addEventListener("htmx:after:settle", () => this.#loaded());
    this.#panel.addEventListener("htmx:response:error", ({ detail: { ctx } }) => ctx.response.status === 409 && room.refresh());
    // A blind read must not be saved, nor a read signed, while an ROI is still on its way.
    this.#panel.addEventListener("htmx:before:request", ({ target, detail: { ctx } }) => {
      if (target.matches("[data-after-rois]")) ctx.fetch = (...request) => room.rois.settled().then(() => fetch(...request));
    });
  }

  /** Follows what the viewer now shows. The form is loaded again only if it must be, and keeps its typing. */
  follow(state) {
    const hanging = (of) => JSON.stringify(of.views.map((view) => [view.id, view.side, view.view, view.error]));
    const rehung = this.#state && hanging(this.#state) !== hanging(state);
    this.#state = state;
    const form = one("form", this.#panel);
    if (!form) return;
    this.#stamp();
    if (!rehung && form.dataset.kind === state.next_read) return;
    this.#kept = this.typed ? new FormData(form) : null;
    htmx.ajax("GET", this.#panel.getAttribute("hx-get"), { source: this.#panel, target: this.#panel });
  }

  #loaded() {
    this.typed = Boolean(this.#kept);
    for (const field of this.#kept ? all("select, textarea", this.#panel) : []) field.value = this.#kept.get(field.name);
    this.#kept = null;
    if (this.#state) this.#stamp();
  }

  #stamp() {
    const field = one("[name=based_on]", this.#panel);
    field.value = `${field.value.split(":")[0]}:${this.#state.on_screen}`;
  }
}
