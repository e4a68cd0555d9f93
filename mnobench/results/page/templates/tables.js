"use strict";
document.documentElement.classList.add("js");

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const PAPER_WIDTH = 670; // pixels between the margins of A4

/** Decodes the compressed Base64 text of an attribute. */
function unpacked(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).text();
}

function save(name, text) {
  const link = document.createElement("a");
  link.href = `data:application/octet-stream,${encodeURIComponent(text)}`;
  link.download = name.replaceAll("~", "-");
  link.click();
}

/** Rows without a value stay last in both directions, and every row keeps its rank. */
function sortBy(header) {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const body = header.closest("table").tBodies[0];
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [first.cells[header.cellIndex], second.cells[header.cellIndex]];
    if (a.scope) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    const missing = !a.dataset.value - !b.dataset.value;
    return missing || sign * (a.dataset.value - b.dataset.value) || 0;
  });
  body.append(...rows);
}

/** Puts the rows of an exported table in the order that they have on the screen. */
function inShownOrder(name, text, table) {
  const order = all("tr[data-line]", table).map((row) => Number(row.dataset.line));
  if (!order.length) return text;
  if (name.endsWith(".csv")) {
    const [header, ...lines] = text.match(/(?:"[^"]*"|[^"\n])*\n/g);
    return header + order.map((line) => lines[line]).join("");
  }
  // A wide or long table is cut into parts, which have all the rows for each group of columns.
  const bodies = /(?<=^\\midrule\n)[^]*?(?=^\\bottomrule$)/gm;
  const lines = text.match(bodies).join("").split("\n");
  let next = 0;
  const line = (place) => lines[place - (place % order.length) + order[place % order.length]];
  return text.replace(bodies, (body) => body.replace(/.+/g, () => line(next++)));
}

/** Marks a table that goes on to the right. */
function markOverflow(box) {
  box.classList.toggle("more", box.scrollLeft + box.clientWidth < box.scrollWidth - 1);
}

/** Paper cannot scroll, so a wide table is printed smaller. */
function fitToPaper() {
  for (const table of all("table")) {
    table.style.setProperty("--fit", 1);
    table.style.width = "min-content";
    const width = table.offsetWidth;
    table.style.width = "";
    table.style.setProperty("--fit", Math.min(1, PAPER_WIDTH / (width || 1)));
  }
}

addEventListener("beforeprint", fitToPaper);
addEventListener("DOMContentLoaded", () => {
  // These are spans, because some browsers leave a <button>'s text out of a copied table.
  for (const button of all("th [role=button]")) {
    button.onclick = () => sortBy(button.parentElement);
    button.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      button.click();
    };
    button.onfocus = () => button.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
  for (const button of all("button[data-file]")) {
    const { file, content } = button.dataset;
    const table = button.parentElement.previousElementSibling;
    button.onclick = async () => save(file, inShownOrder(file, await unpacked(content), table));
  }
  const sizes = new ResizeObserver((seen) => seen.forEach(({ target }) => markOverflow(target)));
  for (const box of all(".scroll")) {
    sizes.observe(box);
    box.onscroll = () => markOverflow(box);
  }
});
