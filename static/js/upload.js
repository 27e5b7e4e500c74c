// Dropping or choosing files. XMLHttpRequest, because fetch reports no upload progress.
import { all, detailOf, make, onClick, one } from "./common.js";

const bar = one("#upload progress");
const say = (className, ...parts) => one("#outcome").append(make("li", { className }, ...parts));

/** Resolves to [file, path] pairs for a dropped file or folder. */
async function filesIn(entry) {
  if (entry.isFile) return [[await new Promise((done, fail) => entry.file(done, fail)), entry.fullPath.slice(1)]];
  const reader = entry.createReader();
  const found = [];
  for (;;) {
    const batch = await new Promise((done, fail) => reader.readEntries(done, fail));
    if (!batch.length) return found;
    found.push(...(await Promise.all(batch.map(filesIn))).flat());
  }
}

function upload(files) {
  one("#outcome").replaceChildren();
  if (!files.length) return say("warn", "There were no files in that.");
  const form = new FormData();
  for (const [file, path] of files) form.append("files", file, path);
  for (const box of all("#upload [type=checkbox]")) form.append(box.id, box.checked);
  const xhr = new XMLHttpRequest();
  Object.assign(bar, { hidden: false, value: 0 });
  xhr.upload.onprogress = (event) => (bar.value = event.loaded / event.total);
  xhr.upload.onload = () => bar.removeAttribute("value");
  xhr.onloadend = () => {
    bar.hidden = true;
    if (xhr.status !== 202) return say("warn", detailOf(xhr.responseText, xhr.status));
    const { cases, left_out: leftOut, notes } = JSON.parse(xhr.responseText);
    if (cases.length === 1 && !notes.length) return location.assign(`/cases/${cases[0].id}`);
    say("", cases.length === 1 ? make("a", { href: `/cases/${cases[0].id}` }, "Open the case") : `${cases.length} cases are in the list below.`);
    for (const note of notes) say("warn", note);
    for (const file of leftOut) say(file.harmless ? "quiet" : "warn", file.error);
    document.body.dispatchEvent(new Event("uploaded"));
  };
  xhr.open("POST", "/api/v1/cases");
  xhr.send(form);
}

onClick("[data-choose]", (button) => one(`#${button.dataset.choose}`).click());
for (const input of all("#upload [type=file]")) {
  input.addEventListener("change", () => {
    upload([...input.files].map((file) => [file, file.webkitRelativePath || file.name]));
    input.value = "";
  });
}
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
  });
}
document.addEventListener("drop", async ({ dataTransfer }) => {
  const items = [...dataTransfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry ? filesIn(entry) : [[item.getAsFile(), item.getAsFile().name]];
  });
  upload((await Promise.all(found)).flat());
});
