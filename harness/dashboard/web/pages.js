// Fetches the dashboard's pages with the token, follows links, and keeps the open page up to date.

const MIN_PAUSE_MS = 2000;
const PAUSE_PER_FETCH_TIME = 5; // a slow ledger is asked less often
const TOKEN_KEY = "harness-token";

let token = null;
let shownHtml = null;
let shownAddress = null;
let lastAnswered = new Date();
let latestFetch = new AbortController();
let nextUpdate;

// The browser's storage belongs to this host and port alone, unlike a cookie. It may be switched off.
function keepToken(newToken) {
  token = newToken;
  try {
    localStorage.setItem(TOKEN_KEY, newToken);
  } catch {}
}

function keptToken() {
  try {
    return localStorage.getItem(TOKEN_KEY) ?? token;
  } catch {
    return token;
  }
}

function ask(address, options = {}) {
  const headers = { "X-Fragment": "1", ...options.headers };
  if (/^\w+$/.test(keptToken() ?? "")) headers.Authorization = `Bearer ${keptToken()}`;
  return fetch(address, { ...options, headers });
}

function setText(id, text) {
  const element = document.getElementById(id);
  if (element.textContent !== text) element.textContent = text;
}

function showTrouble(trouble) {
  const isLocked = "locked" in document.getElementById("page").dataset;
  document.body.classList.toggle("stale", Boolean(trouble) && !isLocked);
  setText("connection", trouble && !isLocked ? `${trouble} This is how things stood at ${lastAnswered.toLocaleTimeString()}.` : "");
}

function announcePage() {
  document.title = document.getElementById("page").dataset.title;
  document.dispatchEvent(new Event("pageshown"));
}

function showPage(html) {
  const address = location.pathname + location.search;
  const isUpdate = address === shownAddress;
  if (isUpdate && html === shownHtml) return;
  const page = new DOMParser().parseFromString(html, "text/html").getElementById("page");
  const isSamePath = shownAddress?.split("?")[0] === location.pathname;
  if (!isSamePath) chosenSorts.clear();
  sortTables(page);
  if (isSamePath) morphPage(page, { isUpdate });
  else document.getElementById("page").replaceWith(page);
  shownHtml = html;
  shownAddress = address;
  announcePage();
}

// Fetches the page at the current address, and plans the next update. Returns whether it was shown.
async function update() {
  clearTimeout(nextUpdate);
  latestFetch.abort();
  const { signal } = (latestFetch = new AbortController());
  const started = Date.now();
  let html = null;
  try {
    const reply = await ask(location.href, { signal: AbortSignal.any([signal, AbortSignal.timeout(60_000)]) });
    if (reply.status === 403) {
      showTrouble("The dashboard was started again: open its new address in any tab, and this one will follow.");
    } else if (!reply.headers.get("content-type")?.startsWith("text/html")) {
      showTrouble(`The dashboard could not draw this page (${reply.status}).`);
    } else {
      html = await reply.text();
    }
  } catch {
    if (!signal.aborted) showTrouble("Not connected.");
  }
  if (signal.aborted) return false;
  const pause = Math.max(MIN_PAUSE_MS, PAUSE_PER_FETCH_TIME * (Date.now() - started));
  // A tab that is out of sight still shows an approval in its title.
  nextUpdate = setTimeout(update, Math.min(document.hidden ? 10 * pause : pause, 30_000));
  if (html === null) return false;
  lastAnswered = new Date();
  showPage(html);
  showTrouble("");
  return true;
}

// Goes to an address. A change of filter or order keeps the reader's place, and any other starts at the top.
async function go(address, { replace = false, keepsPlace = false } = {}) {
  history.replaceState({ scrollY }, "");
  history[replace ? "replaceState" : "pushState"](null, "", address);
  if ((await update()) && !keepsPlace) {
    scrollTo(0, 0);
    document.querySelector("main").focus({ preventScroll: true });
  }
}

async function download(link) {
  const reply = await ask(link.href).catch(() => null);
  if (!reply?.ok) return setText("message", "That could not be downloaded.");
  const saver = document.createElement("a");
  saver.href = URL.createObjectURL(await reply.blob());
  saver.download = link.download;
  saver.click();
  setTimeout(() => URL.revokeObjectURL(saver.href), 60_000);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.download) {
    download(link);
  } else if (link.hash) {
    scrollTo(0, 0);
    const target = document.querySelector(link.hash);
    (target.matches("main") ? target : target.querySelector("a")).focus();
  } else {
    go(link.href, { keepsPlace: Boolean(link.closest(".choices, th")) });
  }
});

document.addEventListener("pointchosen", ({ detail }) => go(`/show/${encodeURIComponent(detail)}`));
document.addEventListener("rangechosen", ({ detail }) => {
  const isOnProgress = location.pathname === "/progress";
  const address = new URL(isOnProgress ? location.href : document.querySelector('.tabs a[href^="/progress"]').href);
  for (const [name, number] of Object.entries(detail)) address.searchParams.set(name, number);
  go(address, { keepsPlace: isOnProgress });
});

history.scrollRestoration = "manual";
addEventListener("popstate", async ({ state }) => {
  if (await update()) scrollTo(0, state?.scrollY ?? 0);
});
addEventListener("pagehide", () => history.replaceState({ scrollY }, ""));
addEventListener("storage", update); // another tab has a new token
document.addEventListener("visibilitychange", () => document.hidden || update());

addEventListener("DOMContentLoaded", async () => {
  const address = new URL(location.href);
  const isLocked = "locked" in document.getElementById("page").dataset;
  if (address.searchParams.has("token")) {
    if (!isLocked) keepToken(address.searchParams.get("token")); // an old one must not replace the good one
    address.searchParams.delete("token");
    history.replaceState(history.state, "", address);
  }
  if (isLocked) {
    if (await update()) scrollTo(0, history.state?.scrollY ?? 0);
    document.getElementById("page").classList.add("tried");
  } else {
    shownAddress = location.pathname + location.search;
    sortTables(document);
    announcePage();
    nextUpdate = setTimeout(update, MIN_PAUSE_MS);
  }
});
