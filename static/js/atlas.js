// The atlas's own page: filters, and a gallery of what they leave.
import { make, one } from "./common.js";
import { openKnownCase, pictureOf } from "./known-case.js";
import { AtlasMap, loadMarks, loadPoints } from "./map.js";

const GALLERY = 24;
const form = one(".atlas form");
const caseId = one(".atlas").dataset.case;
const loaded = {};
let finding;
const map = new AtlasMap(one(".map"), (point) => openKnownCase(point, finding));

async function update() {
  const { metric, colour, wrong, ...wanted } = Object.fromEntries(new FormData(form));
  const [points, marks] = await (loaded[metric] ??= Promise.all([loadPoints(metric), caseId ? loadMarks(metric, caseId) : []]));
  const keep = (point) => Object.entries(wanted).every(([name, value]) => !value || point[name].startsWith(value)) && !(wrong && point.label === point.predicted);
  [finding] = marks;
  map.show({ points, marks, keep, colourBy: colour });
  const kept = points.filter(keep);
  one("#count").textContent = kept.length ? `${kept.length} of ${points.length} cases. The first of them:` : "No case matches. Loosen a filter.";
  one("#gallery").replaceChildren(
    ...kept.slice(0, GALLERY).map((point) => make("button", { onclick: () => openKnownCase(point, finding) }, make("img", { src: pictureOf(point), alt: point.label }))),
  );
}

form.addEventListener("change", update);
update();
