// The playground's board: drawing on it, and pointing at it by mouse, touch or keyboard.

import { $, $$ } from "./shared.js";

const board = $("#board");
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const KEYS = { a: "A", b: "B", delete: "erase", backspace: "erase" };

function shape(name, attributes, text) {
  const element = document.createElementNS(board.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  if (text) element.append(text);
  return element;
}

/** Support vectors are ringed, more widely for a larger alpha; and the step's pair is marked. */
export function drawPoints(points, alphas = [], pair = []) {
  const largest = Math.max(...alphas);
  const marks = points.map(({ x, y, label }, n) => {
    const mark = shape("g", { transform: `translate(${x} ${y}) scale(.01 -.01)`, class: label.toLowerCase() });
    if (alphas[n] > 0) mark.append(shape("circle", { class: "ring", r: 8.5 + 4 * Math.sqrt(alphas[n] / largest) }));
    mark.append(label === "A" ? shape("circle", { r: 5.5 }) : shape("rect", { x: -5, y: -5, width: 10, height: 10, rx: 1 }));
    if (pair.includes(n)) mark.append(shape("circle", { class: "chosen", r: 17 }), shape("text", { x: 20, y: -12 }, "ij"[pair.indexOf(n)]));
    return mark;
  });
  $("#points").replaceChildren(...marks);
  for (const n of pair) $("#points").append(marks[n]); // On top of their neighbours.
}

export function drawContours(contours) {
  $("#regions").classList.toggle("drawn", Boolean(contours));
  $$("#regions path").forEach((path, n) => {
    path.setAttribute("d", (contours?.[n] ?? []).map((ring) => `M${ring.join(" ")}Z`).join(""));
  });
}

export function drawClimb(objectives, step) {
  const top = Math.max(...objectives);
  const places = [0, ...objectives].map((value, n) => [5 + (290 * n) / objectives.length, 55 - (50 * value) / top]);
  $("#climb polyline").setAttribute("points", places.join(" "));
  $("#climb circle").setAttribute("transform", `translate(${places[step]})`);
}

/** Call `act(x, y, tool)` for each click or key. The tool is "A", "B" or "erase". */
export function onPointing(act) {
  const { width, height } = board.viewBox.baseVal;
  const within = (value, span) => Math.max(-span / 2, Math.min(span / 2, value));
  const chosenTool = () => $("[name=tool]:checked").value;
  let [x, y] = [0, 0];

  function moveTo(across, up) {
    [x, y] = [within(across, width), within(up, height)];
    $("#cursor").setAttribute("transform", `translate(${x} ${y})`);
  }

  board.addEventListener("click", (event) => {
    const place = new DOMPoint(event.clientX, event.clientY).matrixTransform($("#points").getScreenCTM().inverse());
    moveTo(place.x, place.y);
    act(x, y, chosenTool());
  });
  board.addEventListener("keydown", (event) => {
    const arrow = ARROWS[event.key];
    const tool = ["Enter", " "].includes(event.key) ? chosenTool() : KEYS[event.key.toLowerCase()];
    if (!(arrow || tool) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    const stride = event.shiftKey ? 0.05 : 0.2;
    if (arrow) moveTo(x + stride * arrow[0], y + stride * arrow[1]);
    else act(x, y, tool);
  });
}
