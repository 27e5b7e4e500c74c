// The dialog that opens one of the atlas's cases, beside a finding if there is one.
import { make, one } from "./common.js";

const FACTS = {
  label: "Pathology",
  predicted: "Predicted",
  birads: "BI-RADS",
  shape: "Shape",
  margins: "Margins",
  subtlety: "Subtlety (5 is obvious)",
  density: "Density",
  similarity: "Similarity",
};

export const pictureOf = (known) => `/atlas/pictures/${known.key}`;

export function openKnownCase(known, finding) {
  const dialog = one("#known");
  one("#known-case img").src = pictureOf(known);
  one("#known-beside").hidden = !finding;
  if (finding) Object.assign(one("#known-beside img"), { src: `/findings/${finding.id}/picture`, className: finding.flipped ? "flipped" : "" });
  const stated = Object.entries(FACTS).filter(([name]) => known[name]);
  one("dl", dialog).replaceChildren(...stated.flatMap(([name, label]) => [make("dt", {}, label), make("dd", {}, known[name])]));
  dialog.showModal();
}
