function unpacked(value) {
  if (Array.isArray(value)) return value.map(unpacked);
  if (value === null || typeof value !== "object") return value;
  if ("pooled" in value) return packed.arrays[value.pooled];
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, unpacked(part)]));
}

const nearby = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => draw(entry.target)),
  { rootMargin: "600px" },
);

function draw(chart) {
  nearby.unobserve(chart);
  const { data, layout } = unpacked(packed.figures[chart.dataset.figure]);
  Plotly.newPlot(chart, data, layout, { displayModeBar: false, responsive: true });
}

document.querySelectorAll(".chart").forEach((chart) => nearby.observe(chart));

document.querySelector("select")?.addEventListener("change", (event) => {
  for (const part of document.querySelectorAll("[data-view]")) part.hidden = part.dataset.view !== event.target.value;
});
