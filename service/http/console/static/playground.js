// The playground's state. The server solves; this asks again whenever something changes.

import { drawClimb, drawContours, drawPoints, onPointing } from "./board.js";
import { PRESETS } from "./presets.js";
import { $, $$, address, attempt, post } from "./shared.js";

const ERASER_REACH = 0.3;
const PLAY_MILLISECONDS = 250;
const short = (value) => Number(value.toPrecision(4));
const logarithmic = (slider) => Number((10 ** slider.value).toPrecision(2));
let points = PRESETS.moons();
let [asking, outdated, player] = [false, false, null];

function scene() {
  const kernel = $("#kernel").value;
  return {
    features: points.map(({ x, y }) => [x, y]),
    labels: points.map(({ label }) => label),
    kernel,
    C: logarithmic($("#C")),
    ...(kernel !== "linear" && { gamma: logarithmic($("#gamma")) }),
    ...(kernel === "poly" && { degree: Number($("#degree").value), coef0: 1 }),
  };
}

/** One request at a time: changes made meanwhile share the next. */
async function update() {
  const settings = scene();
  for (const name of ["C", "gamma", "degree"]) {
    $(`#${name}`).closest(".field").hidden = !(name in settings);
    $(`#${name}-value`).textContent = $(`#${name}`).ariaValueText = settings[name];
  }
  outdated = true;
  if (asking) return;
  asking = true;
  while (outdated) {
    outdated = false;
    await attempt($("#board-error"), solve);
  }
  asking = false;
}

async function solve() {
  const asked = points;
  const solvable = new Set(asked.map(({ label }) => label)).size === 2;
  const step = $("#stepping").checked ? Number($("#step").value) : null;
  $("#save").disabled = !solvable;
  if (!solvable) return showNothing("Place at least one point of each class.");
  try {
    const drawing = await (await post("playground", { ...scene(), step })).json();
    if (asked === points) show(drawing, step);
  } catch (error) {
    showNothing("");
    throw error;
  }
}

function showNothing(words) {
  drawContours(null);
  drawPoints(points);
  play(false);
  $("#steps").hidden = true;
  $("#readout").textContent = words;
}

function show({ contours, alphas, n_wrong, n_steps, step, objectives, b, objective }, position) {
  drawContours(contours);
  drawPoints(points, alphas, step?.pair);
  const supports = alphas.filter(Boolean).length;
  $("#readout").textContent = `${supports} of ${points.length} points are support vectors. ${n_wrong} on the wrong side.`;
  $("#steps").hidden = !step;
  if (!step) return;
  $("#step").max = objectives.length;
  drawClimb(objectives, Math.min(position, objectives.length));
  if (position >= objectives.length) play(false);
  const facts = {
    "step-value": `${step.step + 1} of ${n_steps}`,
    pair: `points ${step.pair.join(", ")}`,
    alphas: step.alphas.map(short).join(", "),
    bounds: [step.L, step.H].map(short).join(", "),
    eta: short(step.eta),
    b: short(b),
    objective: short(objective),
  };
  for (const [id, text] of Object.entries(facts)) $(`#${id}`).textContent = text;
}

function setPoints(changed) {
  points = changed;
  drawPoints(points);
  update();
}

function advance(steps) {
  $("#step").stepUp(steps);
  update();
}

function play(on) {
  clearInterval(player);
  player = on ? setInterval(advance, PLAY_MILLISECONDS, 1) : null;
  $("#run").textContent = on ? "Pause" : "Play";
}

onPointing((x, y, tool) => {
  const distances = points.map((point) => Math.hypot(point.x - x, point.y - y));
  const nearest = distances.indexOf(Math.min(ERASER_REACH, ...distances));
  if (tool === "erase") setPoints(points.filter((_, n) => n !== nearest));
  else if (points.length < $("#board").dataset.most) setPoints([...points, { x, y, label: tool }]);
  else $("#board-error").textContent = `The board holds ${points.length} points at most. Erase some first.`;
});

for (const button of $$("[data-preset]")) button.onclick = () => setPoints(PRESETS[button.dataset.preset]());
$("#settings").oninput = $("#step").oninput = update;
$("#back").onclick = () => advance(-1);
$("#next").onclick = () => advance(1);
$("#run").onclick = () => {
  if ($("#step").value === $("#step").max) $("#step").value = 1;
  play(!player);
};
$("#stepping").onchange = () => {
  $("#step").value = 1;
  play(false);
  update();
};
$("#save").onclick = () =>
  attempt($("#save-error"), async () => {
    const { id } = await (await post("train", { ...scene(), scale: "none", tags: { name: "Playground" } })).json();
    location.assign(address(`console/models/${id}`));
  });

setPoints(points);
