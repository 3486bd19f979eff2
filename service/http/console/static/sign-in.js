// Signing in, on the page that stands in for another; and out, on any page.

import { $, address, attempt, call } from "./shared.js";

$("#sign-in")?.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt($("#sign-in .error"), async () => {
    await call("sign-in", { method: "POST", body: $("#key").value });
    // Not a reload: after a link from another site, that would still go without the cookie.
    location.replace(location.href.split("#")[0]);
  });
});

$("#sign-out")?.addEventListener("click", async () => {
  await call("sign-out", { method: "POST" });
  location.assign(address(""));
});
