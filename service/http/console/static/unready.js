// The page of a model that is still training, or has failed.

import { $, address, attempt, deleteModel, follow, offerDeletion } from "./shared.js";

const id = $("[data-model]").dataset.model;

if ($("#progress")) {
  $("#cancel")?.addEventListener("click", () => attempt($("main .error"), () => deleteModel(id)));
  attempt($("main .error"), async () => {
    const { error } = await follow(id);
    if (error?.code === "model_not_found") location.replace(address("console/models"));
    else location.reload();
  });
} else {
  offerDeletion(id);
}
