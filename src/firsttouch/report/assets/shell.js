// The selector of scenarios, and the address that remembers it.

const selector = document.querySelector("nav select");
const address = () => new URLSearchParams(location.hash.slice(1));
const chosenView = () => selector?.selectedIndex ?? 0;

function remember(values) {
  // A notebook's frame has no address of its own.
  if (location.protocol === "about:") return;
  history.replaceState(null, "", `#${new URLSearchParams({ ...Object.fromEntries(address()), ...values })}`);
}

function showView() {
  for (const part of document.querySelectorAll("[data-view]")) part.hidden = Number(part.dataset.view) !== chosenView();
  const name = document.querySelector("[data-view]:not([hidden])")?.dataset.name;
  for (const title of document.querySelectorAll("section:has([data-view], .lookup) h2")) title.dataset.name = name;
  const running = name ? `Scenario: ${name}` : document.title;
  document.documentElement.style.setProperty("--running", `"${CSS.escape(running)}"`);
  // A hidden chart would miss a change in the window's width.
  charts.filter((chart) => chart.data && !isShown(chart)).forEach((chart) => Plotly.purge(chart));
  drawNext();
}

function followAddress() {
  const option = [...(selector?.options ?? [])].find((one) => one.textContent === address().get("scenario"));
  if (option) option.selected = true;
  showView();
}

selector?.addEventListener("change", () => {
  remember({ scenario: selector.selectedOptions[0].textContent });
  showView();
});
addEventListener("hashchange", followAddress);
followAddress();
