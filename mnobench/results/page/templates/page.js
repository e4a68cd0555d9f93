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
  if (model) choosePair(0, model);
  standOut(model);
  drawShown();
}

/** Tab goes on from the bar to what is on the screen, and not back to the top of the page. */
function leaveBar(event) {
  if (event.key !== "Tab" || event.shiftKey) return;
  const below = document.querySelector("nav").getBoundingClientRect().bottom;
  const next = all("main :is(a, button, select, summary, [tabindex])").find(
    (place) =>
      place.offsetParent &&
      !place.closest("details:not([open]) > :not(summary)") &&
      place.getBoundingClientRect().top >= below,
  );
  if (!next) return;
  event.preventDefault();
  next.focus();
}

addEventListener("DOMContentLoaded", () => {
  for (const menu of all(".datasets")) {
    let browsing = false; // a run of arrow keys is one step of the history
    menu.onblur = menu.onpointerdown = () => (browsing = false);
    addEventListener("popstate", menu.onblur);
    menu.onchange = () => {
      // location.hash would move the focus.
      history[browsing ? "replaceState" : "pushState"](null, "", `#${menu.value}`);
      browsing = true;
      showDataset();
    };
  }
  all("nav select").at(-1)?.addEventListener("keydown", leaveBar);
  for (const menu of all(".models")) menu.onchange = () => chooseModel(menu.value);
  for (const button of all(".picker button")) button.onclick = () => chooseModel(button.value);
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
  if (document.querySelector("#versus")) startComparing(chooseModel);
});
