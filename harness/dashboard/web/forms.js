// The forms: the search box, the token's, and those that act on a run.

const TYPING_PAUSE_MS = 250;
const MESSAGE_MS = 12_000;
const drafts = new Map(); // notes that have not been sent, by their task
let nextSearch;
let messageEnd;

function search(form) {
  clearTimeout(nextSearch);
  if (!form.isConnected) return;
  const address = new URL(form.action);
  if (form.q.value) address.searchParams.set("q", form.q.value);
  go(address, { replace: true, keepsPlace: true });
}

async function unlock(form) {
  const typed = form.token.value.trim();
  keepToken(typed.match(/token=(\w+)/)?.[1] ?? typed);
  if (!(await update())) tell("That is not the token of this start.", { isError: true });
}

function tell(text, { isError }) {
  setText("message", text);
  document.getElementById("message").classList.toggle("error", isError);
  clearTimeout(messageEnd);
  messageEnd = setTimeout(setText, MESSAGE_MS, "message", "");
}

const formsBeingSent = new WeakSet();

async function act(form, button) {
  if (formsBeingSent.has(form)) return; // a double click must not stop a run twice
  formsBeingSent.add(form);
  try {
    const body = JSON.stringify(Object.fromEntries(new FormData(form, button)));
    const reply = await ask(form.action, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    const isJson = reply.headers.get("content-type") === "application/json";
    tell(isJson ? (await reply.json()).message : `Not done. ${await reply.text()}`, { isError: !reply.ok });
    if (reply.ok) {
      if (form.note) drafts.delete(form.task.value);
      form.reset();
      form.closest("details")?.removeAttribute("open");
    }
    await update();
  } catch {
    tell("The dashboard did not answer, so that may not have been done.", { isError: true });
  } finally {
    formsBeingSent.delete(form);
  }
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.id === "search") search(form);
  else if (form.id === "unlock") unlock(form);
  else act(form, event.submitter);
});

document.addEventListener("input", ({ target }) => {
  if (target.id === "note") drafts.set(target.form.task.value, target.value);
  if (target.id === "words") {
    clearTimeout(nextSearch);
    nextSearch = setTimeout(search, TYPING_PAUSE_MS, target.form);
  }
});

document.addEventListener("pageshown", () => {
  const note = document.getElementById("note");
  const draft = note && (drafts.get(note.form.task.value) ?? "");
  if (note && note.value !== draft) note.value = draft;
});

document.addEventListener("keydown", (event) => {
  const words = document.getElementById("words");
  if (event.key === "/" && words && !event.target.matches("input, textarea")) {
    event.preventDefault();
    words.focus();
  }
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.id === "note") {
    event.target.form.requestSubmit();
  }
});
