"use strict";

const PAIR_LINK = "#versus?";
const pair = [0, 1]; // the places of the two models in their menus
let comparisons;

/** Puts a model on one side. If it was on the other, that gets another model. */
function choosePair(side, model) {
  const menus = all("#versus select");
  const place = [...(menus[side]?.options ?? [])].findIndex((option) => option.value === model);
  if (place < 0) return;
  if (pair[1 - side] === place) {
    pair[1 - side] = pair[side] < menus[1 - side].length ? pair[side] : Number(!place);
  }
  pair[side] = place;
  menus.forEach((menu, i) => (menu.selectedIndex = pair[i]));
  compare();
}

async function compare() {
  const section = document.querySelector("#versus");
  comparisons ??= unpacked(section.dataset.pairs).then(JSON.parse);
  const { models, errors, pairs, csv } = await comparisons;
  const [a, b] = pair;
  const table = section.querySelector("table");
  const headers = table.tHead.rows[0].cells;
  [headers[1].textContent, headers[2].textContent] = [models[a], models[b]];
  const counts = { lower: 0, higher: 0, "within noise": 0, "-": 0 };
  const lines = [["data set", csv.models[a], csv.models[b], "ratio", "95% interval", "first is"]];
  [...table.tBodies[0].rows].forEach((row, i) => {
    const found = pairs[b][a][i];
    const texts = [errors[a][i], errors[b][i], ...(found ?? ["-", "-", "-"])];
    texts.forEach((text, column) => (row.cells[column + 1].textContent = text));
    row.cells[5].className = `left verdict ${texts[4]}`;
    counts[texts[4]] += 1;
    lines.push([csv.datasets[i], csv.means[a][i], csv.means[b][i], ...(found ?? ["", "", ""])]);
  });
  markOverflow(table.parentElement);
  section.querySelector(".takeaway button").onclick = () =>
    save("versus.csv", lines.map((line) => `${line.join(",")}\n`).join(""));
  const total = errors[a].length - counts["-"];
  section.querySelector("[role=status]").textContent = total
    ? `Of ${total} data set${total > 1 ? "s" : ""} with both, the error of ${models[a]} is lower ` +
      `on ${counts.lower}, within noise on ${counts["within noise"]} and higher on ${counts.higher}.`
    : "Choose two models that finished on the same data set.";
}

/** Shows the pair that the URL names, if it names one. */
function followPairLink() {
  if (!location.hash.startsWith(PAIR_LINK)) return;
  const named = new URLSearchParams(location.hash.slice(PAIR_LINK.length));
  choosePair(0, named.get("first"));
  choosePair(1, named.get("second"));
  document.querySelector("#versus").scrollIntoView();
}

/** `highlight` is told of each new first model. */
function startComparing(highlight) {
  const [first, second] = all("#versus select");
  [first, second].forEach((menu, side) => {
    menu.selectedIndex = pair[side];
    menu.onchange = () => {
      choosePair(side, menu.value);
      highlight(first.value);
      const named = new URLSearchParams({ first: first.value, second: second.value });
      history.replaceState(history.state, "", PAIR_LINK + named);
    };
  });
  compare();
  addEventListener("popstate", followPairLink);
  followPairLink();
}
