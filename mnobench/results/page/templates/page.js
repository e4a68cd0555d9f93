"use strict";

let chosenModel = "";

/** Shows the data set named in the URL, or else the one last shown at this point of the history. */
function showDataset() {
  const sections = all(".dataset");
  const find = (id) => sections.find((section) => section.id === id);
  const named = find(location.hash.slice(1).replaceAll(/%7e/gi, "~"));
  const current = location.hash ? document.querySelector(".dataset.shown") : null;
  const shown = named ?? find(history.state?.dataset) ?? current ?? sections[0];
  history.replaceState({ dataset: shown.id }, "");
  for (const section of sections) section.classList.toggle("shown", section === shown);
  for (const menu of all(".datasets")) menu.value = shown.id;
  for (const link of all(".matrix a")) {
    link.setAttribute("aria-current", link.hash === `#${shown.id}`);
  }
  named?.scrollIntoView();
  standOut(chosenModel);
  drawShown();
}

/** Highlights a model in the tables, the figures, the predictions and the comparison. */
function chooseModel(model) {
  chosenModel = model;
  for (const menu of all(".models")) menu.value = model;
  for (const place of all("[data-model]")) {
    place.classList.toggle("chosen", place.dataset.model === model);
  }
  for (const box of all(".examples")) {
    const examples = all(".example", box);
    const own = examples.find((example) => example.dataset.of === model) ?? examples.at(-1);
    const shown = model ? own : examples[0];
    for (const example of examples) example.classList.toggle("shown", example === shown);
    for (const button of all(".picker button", box)) {
      button.setAttribute("aria-pressed", button.value === shown.dataset.of);
    }
  }
  const [first, second] = all("#versus select");
  if (first && model) {
    if (second.value === model && first.selectedIndex < second.length) {
      second.selectedIndex = first.selectedIndex; // never compare a model with itself
    }
    first.value = model;
  }
  if (first) compare();
  standOut(model);
  drawShown();
}

let comparisons;
async function compare() {
  const section = document.querySelector("#versus");
  comparisons ??= unpacked(section.dataset.pairs).then(JSON.parse);
  const { models, errors, pairs } = await comparisons;
  const [a, b] = all("select", section).map((menu) => menu.selectedIndex);
  const table = section.querySelector("table");
  const headers = table.tHead.rows[0].cells;
  [headers[1].textContent, headers[2].textContent] = [models[a], models[b]];
  const counts = { lower: 0, higher: 0, "within noise": 0, "-": 0 };
  [...table.tBodies[0].rows].forEach((row, i) => {
    const texts = [errors[a][i], errors[b][i], ...(pairs[b][a][i] ?? ["-", "-", "-"])];
    texts.forEach((text, column) => (row.cells[column + 1].textContent = text));
    row.cells[5].className = `left ${texts[4]}`;
    counts[texts[4]] += 1;
  });
  const total = errors[a].length - counts["-"];
  section.querySelector("[role=status]").textContent = total
    ? `Of ${total} data set${total > 1 ? "s" : ""} with both, the error of ${models[a]} is lower ` +
      `on ${counts.lower}, within noise on ${counts["within noise"]} and higher on ${counts.higher}.`
    : "Choose two models that finished on the same data set.";
}

addEventListener("DOMContentLoaded", () => {
  for (const menu of all(".datasets")) {
    menu.onchange = () => {
      history.pushState(null, "", `#${menu.value}`); // location.hash would move the focus
      showDataset();
    };
  }
  for (const menu of all(".models")) menu.onchange = () => chooseModel(menu.value);
  for (const button of all(".picker button")) button.onclick = () => chooseModel(button.value);
  const [first, second] = all("#versus select");
  if (first) [first.onchange, second.onchange] = [() => chooseModel(first.value), compare];
  for (const place of all("[data-model]")) {
    place.onmouseenter = () => standOut(place.dataset.model);
    place.onmouseleave = () => standOut(chosenModel);
  }
  for (const details of all("details")) {
    details.ontoggle = () => {
      standOut(chosenModel);
      drawShown();
    };
  }
  addEventListener("popstate", showDataset);
  showDataset();
  chooseModel(document.querySelector(".models")?.value ?? "");
});
