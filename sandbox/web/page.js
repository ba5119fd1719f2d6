"use strict";

// All markup comes from the server's templates, which escape what visitors wrote.
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const byId = (id) => document.getElementById(id);

// replace keeps what the reader had opened, and where the keyboard was.
function replace(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const focused = old.contains(document.activeElement) && document.activeElement;
  const opened = [...old.querySelectorAll("details[open]")];
  old.replaceWith(fresh);
  for (const { id } of opened) byId(id).open = true;
  if (focused) (byId(focused.id) ?? fresh).focus({ preventScroll: true });
}

function follow(url) {
  const timeline = byId("timeline");
  const liveness = byId("liveness");
  const report = (text, live) => {
    liveness.textContent = text;
    liveness.classList.toggle("live", live);
  };
  const stream = new EventSource(url);
  stream.onopen = () => report("Live", true);
  stream.onerror = () => report(stream.readyState === EventSource.CLOSED ? "Not live: reload the page" : "Reconnecting…", false);
  stream.addEventListener("gone", () => {
    stream.close();
    report("This visit has ended", false);
  });
  stream.onmessage = ({ data }) => {
    for (const piece of [...parse(JSON.parse(data)).body.children]) {
      const old = byId(piece.id);
      if (old) replace(old, piece);
      else if (piece.matches(".event")) timeline[timeline.reversed ? "prepend" : "append"](piece);
    }
  };
}

function complain(text) {
  const note = document.createElement("p");
  note.className = "problem";
  note.textContent = text;
  byId("problem").replaceChildren(note);
}

// submit posts a form, and takes the changed parts from the page that answers.
async function submit(form, button) {
  try {
    const url = button?.hasAttribute("formaction") ? button.formAction : form.action;
    const answer = await fetch(url, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    const page = parse(await answer.text());
    const parts = page.querySelectorAll("[data-part]");
    for (const part of parts) replace(byId(part.id), part);
    if (parts.length === 0) complain(page.getElementById("apology")?.textContent ?? `The sandbox answered ${answer.status}.`);
  } catch {
    complain("The sandbox cannot be reached.");
  }
  byId("problem").firstElementChild?.scrollIntoView({ block: "nearest" });
}

let busy = false;
document.addEventListener("submit", async (event) => {
  if (!event.target.matches("[data-live]")) return;
  event.preventDefault();
  if (busy) return;
  busy = true;
  await submit(event.target, event.submitter);
  busy = false;
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const text = target.previousElementSibling;
  getSelection().selectAllChildren(text);
  try {
    await navigator.clipboard.writeText(text.textContent);
    target.textContent = "Copied";
  } catch {
    // Browsers give the clipboard only to https and localhost.
    target.textContent = "Selected";
  }
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

const watched = document.querySelector("[data-stream]");
if (watched) follow(watched.dataset.stream);
