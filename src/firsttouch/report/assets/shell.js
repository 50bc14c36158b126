function unpacked(value) {
  if (Array.isArray(value)) return value.map(unpacked);
  if (value === null || typeof value !== "object") return value;
  if ("pooled" in value) return packed.arrays[value.pooled];
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, unpacked(part)]));
}

const charts = [...document.querySelectorAll(".chart")];
const isShown = (chart) => !chart.closest("[hidden]");
const distance = (chart) => Math.abs(chart.getBoundingClientRect().top - innerHeight / 3);

function draw(chart) {
  const { data, layout } = unpacked(packed.figures[chart.dataset.figure]);
  // On a touch screen a drag should scroll the page.
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
  if (chart.clientWidth < 400 && layout.legend) layout.legend.font = { size: 10 };
  Plotly.newPlot(chart, data, layout, { displayModeBar: false, responsive: true });
}

// One chart at a time, the nearest first, so that the page answers while the rest are drawn.
function drawNext() {
  const [chart] = charts.filter((one) => isShown(one) && !one.data).sort((a, b) => distance(a) - distance(b));
  document.body.ariaBusy = Boolean(chart);
  if (!chart) return;
  draw(chart);
  setTimeout(drawNext);
}

document.querySelector("select")?.addEventListener("change", (event) => {
  for (const part of document.querySelectorAll("[data-view]")) part.hidden = part.dataset.view !== event.target.value;
  // A hidden chart would miss a change in the window's width.
  charts.filter((chart) => chart.data && !isShown(chart)).forEach((chart) => Plotly.purge(chart));
  drawNext();
});

drawNext();
