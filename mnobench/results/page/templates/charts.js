"use strict";

const charts = new Map(); // by figure, once drawn
let standingOut = null;

/** Draws the figures that are shown, the nearest first, and lets the page respond in between. */
async function drawShown() {
  if ("drawing" in document.body.dataset) return;
  document.body.dataset.drawing = "";
  const distance = (figure) => Math.abs(figure.getBoundingClientRect().top);
  const waiting = () =>
    all("figure:not([data-state])").filter(
      (figure) => figure.offsetParent && !figure.closest("details:not([open])"),
    );
  for (let figures; (figures = waiting()).length; ) {
    await draw(figures.reduce((a, b) => (distance(b) < distance(a) ? b : a)));
  }
  delete document.body.dataset.drawing;
}

async function draw(figure) {
  const place = figure.querySelector("[role=img]");
  try {
    const spec = JSON.parse(await unpacked(figure.dataset.spec));
    const dark = matchMedia("(prefers-color-scheme: dark)").matches;
    // With `ast`, Vega interprets its expressions, so the page need not allow `eval`.
    const options = { mode: "vega-lite", ast: true, actions: false, renderer: "svg" };
    const tooltip = { theme: dark ? "dark" : "light" };
    const { view } = await vegaEmbed(place, spec, { ...options, tooltip, defaultStyle: false });
    charts.set(figure, { view, models: spec.usermeta?.models ?? [] });
    await fadeOthers(figure);
    figure.querySelector(".save").onclick = async () => {
      await view.signal("chosen", null).runAsync(); // a saved figure fades no model
      save(`${figure.dataset.name}.svg`, await view.toSVG());
      await fadeOthers(figure);
    };
    figure.dataset.state = "drawn";
  } catch (error) {
    place.textContent = `This figure could not be drawn: ${error.message}`;
    figure.dataset.state = "failed";
  }
}

async function fadeOthers(figure) {
  const { view, models } = charts.get(figure);
  const model = models.includes(standingOut) ? standingOut : null;
  if (view.signal("chosen") !== model) await view.signal("chosen", model).runAsync();
}

/** Fades all other models in the figures that have this one. */
function standOut(model) {
  standingOut = model;
  for (const figure of charts.keys()) if (figure.offsetParent) fadeOthers(figure);
}
