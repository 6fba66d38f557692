// This fetches the parts of a diff as they are needed, and starts a message from one of its lines.

import { openDialog } from "./actions.js";
import { redraw } from "./live.js";
import { prepare, toast } from "./page.js";
import { ask } from "./session.js";

/** Puts what a button stands for in its place. @param {HTMLButtonElement} button */
async function load(button) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  try {
    const part = Object.assign(document.createElement("div"), { innerHTML: await ask(button.dataset.load), tabIndex: -1 });
    const hadFocus = document.activeElement === button;
    button.closest("[data-slot]").replaceWith(part);
    prepare(part);
    if (hadFocus) part.focus({ preventScroll: true });
  } catch (error) {
    button.ariaBusy = null;
    toast(error.message, true);
    if (error.isStale) await redraw();
  }
}

/** The server reads the whole diff for each part, so they are fetched one at a time. */
let loading = Promise.resolve();

/** Small parts are fetched as they come into sight. */
const soon = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    soon.unobserve(target);
    loading = loading.then(() => target.isConnected && load(target));
  }
}, { rootMargin: "400px" });

/** @param {HTMLButtonElement} number is that of a line */
function writeAbout(number) {
  const code = number.closest("tr").lastElementChild.textContent.slice(0, 500);
  const message = `In ${number.closest(".file").dataset.name}, ${number.dataset.line}:\n> ${code}\n\n`;
  const version = document.querySelector("#head [data-version]").dataset.version;
  openDialog(number.closest("[data-tell]").dataset.tell, version, { message }).catch((error) => toast(error.message, true));
}

export function listenToDiffs() {
  document.addEventListener("prepare", ({ detail: root }) => {
    for (const button of root.querySelectorAll("[data-soon]")) soon.observe(button);
    // Tab stops once in each file, and the arrow keys go from line to line.
    for (const table of root.querySelectorAll(".diff")) table.querySelector("[data-line]")?.removeAttribute("tabindex");
  });
  document.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (button?.dataset.load) load(button);
    else if (button?.dataset.line && event.detail < 2) writeAbout(button);
  });
  document.addEventListener("keydown", (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step || !event.target.dataset.line) return;
    event.preventDefault();
    const numbers = [...event.target.closest(".file").querySelectorAll("[data-line]")];
    numbers[numbers.indexOf(event.target) + step]?.focus();
  });
}
