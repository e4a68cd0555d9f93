"use strict";
document.documentElement.classList.add("js");

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

/** Shows the data set that the address names. Any other address leaves the choice as it is. */
function showDataset() {
  const sections = all(".dataset");
  const named = sections.find((section) => `#${section.id}` === location.hash);
  const chosen = named ?? document.querySelector(".dataset.shown") ?? sections[0];
  for (const section of sections) section.classList.toggle("shown", section === chosen);
  for (const menu of all("nav select")) menu.value = chosen.id;
  for (const link of all(".matrix a")) {
    link.ariaCurrent = link.hash === `#${chosen.id}` ? "true" : null;
  }
  named?.scrollIntoView();
}

/** Rows without a value stay last in both directions, and every row keeps its rank. */
function sortBy(header) {
  const headers = [...header.parentElement.cells];
  const column = headers.slice(0, header.cellIndex).reduce((sum, th) => sum + th.colSpan, 0);
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of headers) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const body = header.closest("table").tBodies[0];
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [first.cells[column], second.cells[column]];
    if (a.scope) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    const missing = !a.dataset.value - !b.dataset.value;
    return missing || sign * (a.dataset.value - b.dataset.value) || 0;
  });
  body.append(...rows);
}

function pickExample(button) {
  const buttons = [...button.parentElement.children];
  all(".example", button.closest(".examples")).forEach((example, i) => {
    example.classList.toggle("shown", buttons[i] === button);
    buttons[i].ariaPressed = String(buttons[i] === button);
  });
}

function saveFigure(figure) {
  const svg = new XMLSerializer().serializeToString(figure.querySelector("svg"));
  const link = document.createElement("a");
  link.href = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  link.download = `${figure.dataset.name.replace(/^\W+|[^\w.-]+/g, "-")}.svg`;
  link.click();
}

/** Pointing at a model, in a table or a figure, fades the others. */
let highlighted;
function highlight({ target }) {
  const model = target.closest("[data-model]")?.dataset.model;
  if (model === highlighted) return;
  highlighted = model;
  for (const marks of all(":is(#scaling, .dataset.shown) g[data-model]")) {
    marks.classList.toggle("dimmed", model !== undefined && marks.dataset.model !== model);
  }
}

addEventListener("DOMContentLoaded", () => {
  for (const button of all("th button")) button.onclick = () => sortBy(button.parentElement);
  for (const button of all(".picker button")) button.onclick = () => pickExample(button);
  for (const menu of all("nav select")) menu.onchange = () => (location.hash = menu.value);
  for (const figure of all("figure")) {
    const button = figure.appendChild(document.createElement("button"));
    Object.assign(button, { textContent: "SVG", title: "Save this figure" });
    button.onclick = () => saveFigure(figure);
  }
  document.body.addEventListener("mouseover", highlight);
  addEventListener("hashchange", showDataset);
  showDataset();
});
