// The playground's examples: the same points every time.

function scatter(count, spread, place) {
  let seed = 11;
  const uniform = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const noise = () => spread * 2 * (uniform() + uniform() + uniform() - 1.5);
  return ["A", "B"].flatMap((label) =>
    Array.from({ length: count }, (_, n) => {
      const [x, y] = place(label === "A" ? -1 : 1, n / (count - 1));
      return { x: x + noise(), y: y + noise(), label };
    }),
  );
}

const arc = (radius, turns) => [radius * Math.cos(2 * Math.PI * turns), radius * Math.sin(2 * Math.PI * turns)];

export const PRESETS = {
  moons: () =>
    scatter(35, 0.18, (side, along) => {
      const [x, y] = arc(1.5, along / 2);
      return [side * (x + 0.75), side * (0.35 - y)];
    }),
  circles: () => scatter(35, 0.15, (side, along) => arc(side < 0 ? 1.8 : 0.7, along)),
  blobs: () => [...scatter(25, 0.4, (side) => [1.5 * side, 0.6 * side]), { x: 0.55, y: -0.5, label: "A" }],
  clear: () => [],
};
