// From a file to a model.

import { $, $$, address, attempt, call, deleteModel, follow, post, showProgress } from "./shared.js";

const FEWEST_ROWS_TO_TEST = 10;
const form = $("#train");
let file, reading;

function choose(chosen) {
  if (!chosen || $("#start").hidden) return;
  file = chosen;
  $("#file-name").textContent = $("#model-name").value = file.name;
  $("#file-step").classList.add("chosen");
  $("#no-file").hidden = true;
  $("#reading").hidden = false;
  preview();
}

function withFile(fields) {
  const body = new FormData();
  for (const field of fields) if (field.value && !field.disabled) body.set(field.name, field.value);
  body.set("file", file);
  return body;
}

function preview() {
  reading?.abort();
  reading = new AbortController();
  $("#columns-step").hidden = $("#train-step").hidden = true;
  attempt($("#file-error"), async () => {
    const response = await post("console/columns", withFile($$("#reading [name]")), { signal: reading.signal });
    $("#columns").innerHTML = await response.text();
    $("#columns-step").hidden = $("#train-step").hidden = false;
    $(".option [name=cv]").checked = $("#shape").dataset.rows >= FEWEST_ROWS_TO_TEST;
    clearErrors();
    fitToTask();
  });
}

/** Offer only what suits the task and the target. */
function fitToTask() {
  const task = $("#task").value;
  $("#target").disabled = $(".option [name=search]").disabled = task === "novelty";
  $(".option [name=probability]").disabled = $(".option [name=class_weight]").disabled = task !== "classification";
  for (const type of $$("[data-column]")) {
    type.disabled = task !== "novelty" && type.dataset.column === $("#target").value;
  }
}

function trainingRequest() {
  // In the page's order, so a setting that is typed overrules its box.
  const body = withFile($$("[name]", form).filter((field) => field.type !== "checkbox" || field.checked));
  if (body.has("validation") && !$("#set-cv").value) body.delete("cv");
  const changed = $$("[data-column]:enabled").filter((type) => !type.selectedOptions[0].defaultSelected);
  const ignored = changed.filter((type) => type.value === "ignore");
  const retyped = changed.filter((type) => type.value !== "ignore");
  body.set("ignore", JSON.stringify(ignored.map((type) => type.dataset.column)));
  body.set("types", JSON.stringify(Object.fromEntries(retyped.map((type) => [type.dataset.column, type.value]))));
  body.set("tags", JSON.stringify({ name: $("#model-name").value }));
  body.set("wait", 0);
  return body;
}

async function train() {
  const sending = new AbortController();
  $("#cancel").onclick = () => sending.abort();
  const { id } = await (await post("train", trainingRequest(), { signal: sending.signal })).json();
  $("#cancel").onclick = () => attempt($("#train-error"), () => deleteModel(id));
  const { error } = await follow(id);
  if (!error) return location.assign(address(`console/models/${id}`));
  if (error.code === "model_not_found") return;
  await deleteModel(id); // As in the API, a failure that is reported leaves nothing behind.
  throw new Error(error.detail);
}

function clearErrors() {
  for (const slot of $$(".error", form)) slot.textContent = "";
  for (const field of $$("[aria-invalid]")) field.ariaInvalid = null;
}

/** A refusal that opens with a setting's name goes beside that setting. */
function placeError({ message }) {
  const field = $(`#set-${/^'?(\w+)/.exec(message)?.[1]}`);
  if (!field?.value) throw new Error(message);
  $(".error", field.parentElement).textContent = message;
  field.ariaInvalid = field.closest("details").open = true;
  field.focus();
}

form.onsubmit = async (event) => {
  event.preventDefault();
  if ($("#train-step").hidden || $("#start").hidden) return;
  clearErrors();
  $("#start").hidden = true;
  showProgress("Sending the file…");
  $("#cancel").focus();
  await attempt($("#train-error"), () => train().catch((error) => error.name === "AbortError" || placeError(error)));
  const cancelHadFocus = document.activeElement === $("#cancel");
  $("#progress").hidden = true;
  $("#start").hidden = false;
  if (cancelHadFocus) $("#start").focus();
};

$("#columns").onchange = ({ target }) => {
  if (target.id === "target") $("#task").value = target.selectedOptions[0].dataset.task;
  fitToTask();
};
$("#reading").onchange = preview;
$("#file").onchange = ({ target }) => {
  choose(target.files[0]);
  target.value = ""; // So that a corrected file can be chosen again.
};
$("#example").onclick = () =>
  attempt($("#file-error"), async () => {
    const name = "made-up-fruit.csv";
    choose(new File([await (await call(`console/static/${name}`)).blob()], name));
  });

// A file may be dropped anywhere on the page.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $(".drop").classList.toggle("over", type === "dragover");
    if (type === "drop") choose(event.dataTransfer.files[0]);
  });
}
