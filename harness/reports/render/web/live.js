// Keeps a page of the dashboard up to date, by fetching it again and swapping in the new content.
const MIN_PAUSE_MS = 2000;
const PAUSE_PER_FETCH_TIME = 10; // a slow ledger is asked less often
let shownHtml;

// The titles of a section and of those around it, since one title may recur in each turn of a call.
function sectionTitle(details) {
  const outer = details.parentElement.closest("details");
  return `${outer ? sectionTitle(outer) : ""}/${details.firstElementChild.textContent}`;
}

// Shows a new copy of the page. Sections that the reader has opened or closed stay that way.
function show(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const isOpen = new Map();
  for (const details of document.querySelectorAll("details")) {
    isOpen.set(sectionTitle(details), details.open);
  }
  for (const details of page.querySelectorAll("details")) {
    details.open = isOpen.get(sectionTitle(details)) ?? details.open;
  }
  for (const part of ["main", "nav"]) {
    document.querySelector(part).replaceWith(page.querySelector(part));
  }
  document.title = page.title;
  shownHtml = html;
}

async function refresh() {
  const started = Date.now();
  const state = document.getElementById("state");
  try {
    // A swap would drop the reader's selection.
    if (!document.hidden && getSelection().isCollapsed) {
      const reply = await fetch(location.href);
      if (reply.status === 403) {
        // The dashboard was started again, so this token will never work.
        state.textContent = "not connected: open the new address that harness dashboard printed";
        return;
      }
      const html = await reply.text();
      if (html !== shownHtml) show(html);
      state.textContent = "live";
    }
  } catch {
    state.textContent = "not connected";
  }
  setTimeout(refresh, Math.max(MIN_PAUSE_MS, PAUSE_PER_FETCH_TIME * (Date.now() - started)));
}

setTimeout(refresh, MIN_PAUSE_MS);
