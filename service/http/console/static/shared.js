// What every page needs. Users' text reaches a page only as textContent, or escaped by a template.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

/** A path's address, under whatever root this script was served from. */
export const address = (path) => new URL(`../../${path}`, import.meta.url).href;

/** Fetch, and throw a problem's detail as an error. */
export async function call(path, options) {
  const response = await fetch(address(path), options).catch((error) => {
    if (error.name === "AbortError") throw error;
    throw new Error("The request did not get through. Check that the server runs; if a file has changed, choose it again.");
  });
  if (response.ok) return response;
  if (response.status === 401 && path !== "sign-in") throw new Error("You are signed out. Reload the page to sign in.");
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server answered with status ${response.status}.`);
}

export function post(path, body, options) {
  return call(path, { method: "POST", body: body instanceof FormData ? body : JSON.stringify(body), ...options });
}

/** Run an action, and show its failure in `slot`, which meanwhile marks the part around it as busy. */
export async function attempt(slot, action) {
  slot.textContent = "";
  slot.parentElement.classList.add("busy");
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") slot.textContent = error.message;
  } finally {
    slot.parentElement.classList.remove("busy");
  }
}

export function showProgress(words, share) {
  $("#progress").hidden = false;
  if ($("#progress span").textContent !== words) $("#progress span").textContent = words;
  if (share) $("#progress progress").value = share;
  else $("#progress progress").removeAttribute("value");
}

/** Show a model's progress, and resolve to its last state. The browser reconnects by itself. */
export function follow(id) {
  return new Promise((resolve, reject) => {
    const events = new EventSource(address(`models/${id}/events`));
    events.onmessage = ({ data }) => {
      const state = JSON.parse(data);
      showProgress(state.status === "queued" ? "Waiting for its turn…" : "Training…", state.progress);
      if (state.status === "ready" || state.status === "failed") {
        events.close();
        resolve(state);
      }
    };
    events.onerror = () => {
      if (events.readyState === EventSource.CLOSED) reject(new Error("The progress is lost. Look for the model under Models."));
      else showProgress("Reconnecting…");
    };
  });
}

export const deleteModel = (id) => call(`models/${id}`, { method: "DELETE" });

export function offerDeletion(id) {
  if (!$("#ask-delete")) return; // The server is read-only.
  $("#ask-delete").onclick = () => $("#confirm").showModal();
  $("#delete").onclick = () =>
    attempt($("#confirm .error"), async () => {
      await deleteModel(id);
      location.replace(address("console/models"));
    });
}
