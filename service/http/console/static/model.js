// A ready model's page: one prediction, a file of them, and the plots.

import { $, $$, address, attempt, call, offerDeletion, post } from "./shared.js";

const id = $("[data-model]").dataset.model;

function onSubmit(form, action) {
  form?.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt($(":scope > .error", form), () => action(form));
  });
}

onSubmit($("#ask"), async (form) => {
  $("#answer").classList.add("stale");
  const cells = $$("input, select, textarea", form).map((input) => input.value);
  const response = await post(`console/models/${id}/answer`, { cells, address: address("predict") });
  $("#answer").innerHTML = await response.text();
  $("#answer").classList.remove("stale");
  $(".prediction").scrollIntoView({ block: "nearest" });
  $("#copy").onclick = async ({ target }) => {
    getSelection().selectAllChildren($("#curl"));
    // Over plain HTTP there is no clipboard, but the selection remains.
    const copied = await navigator.clipboard?.writeText($("#curl").textContent).then(() => true, () => false);
    target.textContent = copied ? "Copied" : "Selected: press Ctrl+C";
  };
});

onSubmit($("#batch"), async (form) => {
  const [status, warnings] = [$("[role=status]", form), $(".warnings", form)];
  status.textContent = warnings.textContent = "";
  const body = new FormData(form);
  body.set("model_id", id);
  if ($("#keep").value) body.set("keep", JSON.stringify([$("#keep").value]));
  const response = await post("predict", body, { headers: { Accept: "text/csv" } });
  const download = `${body.get("file").name.replace(/\.\w+$/, "")}-predictions.csv`;
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  status.textContent = `Saved as ${download}`;
  for (const { column, count, detail } of JSON.parse(response.headers.get("SVM-Warnings") ?? "[]")) {
    warnings.appendChild(document.createElement("li")).textContent = `${column} (${count} ×): ${detail}`;
  }
});

for (const image of $$("figure img")) {
  const slot = $(".error", image.closest("figure"));
  // An image cannot say why it failed, so ask again.
  const explain = () => attempt(slot, () => call(image.currentSrc.slice(address("").length)));
  image.onerror = explain;
  image.onload = () => (slot.textContent = "");
  if (image.complete && image.currentSrc && !image.naturalWidth) explain();
}

function redraw(form) {
  for (const [selector, attribute] of [["source", "srcset"], ["img", "src"], ["a", "href"]]) {
    for (const element of $$(selector, form.closest("figure"))) {
      const url = new URL(element[attribute], location);
      for (const [name, column] of new FormData(form)) {
        if (column) url.searchParams.set(name, column);
        else url.searchParams.delete(name);
      }
      element[attribute] = url;
    }
  }
}

$("#axes")?.addEventListener("change", ({ currentTarget: form, target }) => {
  const other = $$("select", form).find((select) => select !== target);
  // Two different columns, or neither.
  if (!target.value) other.value = "";
  else if (!other.value || other.value === target.value) other.selectedIndex = target.selectedIndex === 1 ? 2 : 1;
  redraw(form);
});

$("#effect")?.addEventListener("change", ({ currentTarget: form }) => redraw(form));

offerDeletion(id);
