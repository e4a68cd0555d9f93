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
    button.onclick = async () => save(button.dataset.file, await unpacked(button.dataset.content));
  }
});
