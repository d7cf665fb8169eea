// Swaps in the page as it now stands. A slow ledger is asked less often.
let shown;
async function refresh() {
  const started = Date.now();
  const state = document.getElementById("state");
  try {
    if (!document.hidden && getSelection().isCollapsed) {
      const reply = await fetch(location.href);
      if (reply.status === 403) {
        // It was started again, so this token will never work.
        state.textContent = "not connected: open the new address that harness dashboard printed";
        return;
      }
      const text = await reply.text();
      if (text !== shown) {
        const fresh = new DOMParser().parseFromString(text, "text/html");
        const title = (details) => details.firstElementChild.textContent;
        const open = new Map([...document.querySelectorAll("details")].map((d) => [title(d), d.open]));
        for (const details of fresh.querySelectorAll("details")) details.open = open.get(title(details)) ?? details.open;
        for (const part of ["main", "nav"]) document.querySelector(part).replaceWith(fresh.querySelector(part));
        document.title = fresh.title;
        shown = text;
      }
      state.textContent = "live";
    }
  } catch {
    state.textContent = "not connected";
  }
  setTimeout(refresh, Math.max(2000, 10 * (Date.now() - started)));
}
setTimeout(refresh, 2000);
