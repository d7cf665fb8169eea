// Sorts a table that is whole on the page when one of its headers is clicked. The server sorts the long lists.

const chosenSorts = new Map(); // by the id of the table's box
const SECONDS_IN = { h: 3600, min: 60, s: 1 };

function sortValue(cell) {
  const text = cell.textContent.trim();
  if (!cell.classList.contains("number")) return text;
  const plain = text.replaceAll(",", "");
  const times = [...plain.matchAll(/([\d.]+) (h|min|s)\b/g)];
  if (times.length) return times.reduce((sum, [, count, unit]) => sum + count * SECONDS_IN[unit], 0);
  const number = parseFloat(plain.replace(/^[$<]/, ""));
  return Number.isNaN(number) ? -Number.MAX_VALUE : number;
}

function compareValues(one, other) {
  return typeof one === "string" ? one.localeCompare(other, "en", { numeric: true }) : Math.sign(one - other);
}

// Gives each table its buttons and its order. This is done to each new copy of the page, before it is shown.
function sortTables(page) {
  for (const box of page.querySelectorAll(".scroll")) {
    const body = box.querySelector("tbody");
    if (box.querySelector("th a") || body.rows.length < 2) continue;
    const chosen = chosenSorts.get(box.id);
    for (const header of box.querySelectorAll("th")) {
      if (!header.firstElementChild) {
        const button = document.createElement("button");
        button.append(...header.childNodes);
        header.append(button);
      }
      header.firstElementChild.dataset.order = header.cellIndex === chosen?.column ? chosen.order : "";
    }
    if (chosen) {
      const sign = chosen.order === "ascending" ? 1 : -1;
      const valueOf = (row) => sortValue(row.cells[chosen.column]);
      body.append(...[...body.rows].sort((one, other) => sign * compareValues(valueOf(one), valueOf(other))));
    }
  }
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("th button");
  if (!button) return;
  const order = button.dataset.order === "descending" ? "ascending" : "descending";
  chosenSorts.set(button.closest(".scroll").id, { column: button.parentElement.cellIndex, order });
  sortTables(document);
});
