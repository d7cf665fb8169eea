// Changes the page into a newer copy of itself, and leaves alone what the reader is doing.

const ANCHORS = "h1, h2, summary, tr, li, dd, p, pre > *, pre, figure";

function isOnScreen(element) {
  const box = element.getBoundingClientRect();
  const headerBottom = document.getElementById("header")?.getBoundingClientRect().bottom ?? 0;
  return box.height > 0 && box.bottom > headerBottom && box.top < innerHeight;
}

// The elements that should stay where they are on the screen, the most important first.
function findAnchors() {
  const selection = getSelection();
  const inUse = [
    selection.isCollapsed ? null : selection.anchorNode.parentElement,
    document.activeElement.closest("main *"),
    document.querySelector("main :is(a, button):hover"),
  ].filter((element) => element && isOnScreen(element));
  // At the top of the page, news should push the rest down, where it will be seen.
  if (scrollY === 0) return inUse;

  const visible = [];
  for (const element of document.querySelector("main").querySelectorAll(ANCHORS)) {
    if (isOnScreen(element) && visible.push(element) === 20) break;
  }
  const isWhole = (element) => element.getBoundingClientRect().top >= 0;
  return [...inUse, ...visible.filter(isWhole), ...visible];
}

// Whether a row is in use, and so must not drop off the end of its list.
function isInUse(node) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(node, true);
  return node.nodeName === "TR" && (isSelected || node.contains(document.activeElement));
}

// With `isUpdate`, the address is the same, so the reader's place, text and open sections are kept.
function morphPage(newPage, { isUpdate }) {
  const anchors = isUpdate ? findAnchors() : [];
  const tops = anchors.map((element) => element.getBoundingClientRect().top);
  Idiomorph.morph(document.getElementById("page"), newPage, {
    callbacks: {
      beforeNodeMorphed: (node) => node.nodeName !== "CANVAS", // the chart library owns it
      beforeNodeRemoved: (node) => !(isUpdate && isInUse(node)),
      beforeAttributeUpdated: (name, element) => {
        if (name === "open") return false;
        const isTypedIn = element.matches("textarea, input:not([type=hidden])");
        return !(isTypedIn && name === "value" && (isUpdate || element === document.activeElement));
      },
    },
  });
  const index = anchors.findIndex((element) => element.isConnected);
  const shift = index < 0 ? 0 : anchors[index].getBoundingClientRect().top - tops[index];
  if (Math.abs(shift) >= 1) scrollBy(0, shift);
}
