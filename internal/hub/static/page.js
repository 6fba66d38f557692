// This puts what the server has drawn into the page, and keeps the reader's place while it does.

/** @param {string} html @returns {Document} */
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

/** What the server last sent for each live part, so that one which has not changed is left alone. @type {Map<string, string>} */
const drawn = new Map();
/** When each button has come to where it is, by its spot. @type {Map<string, number>} */
let arrivals = new Map();

/** Names a control in a way that outlasts a redraw. @param {HTMLElement} control @returns {string} */
export const nameOf = (control) =>
  control.id || [control.closest("[id]")?.id, control.getAttribute("href") ?? control.ariaLabel ?? control.textContent].join(" ");

/** @param {HTMLElement} button @returns {string} */
function spotOf(button) {
  const { x, y } = button.getBoundingClientRect();
  return [nameOf(button), button.dataset.version, Math.round(x + scrollX), Math.round(y + scrollY)].join();
}

/** @param {number} time is that of the buttons which are new to their spot */
function noteArrivals(time) {
  const spots = [...document.querySelectorAll("button[data-api]")].map(spotOf);
  arrivals = new Map(spots.map((spot) => [spot, arrivals.get(spot) ?? time]));
}

/** Reports a button that has come under the pointer too lately to have been aimed at. @param {HTMLElement} button @returns {boolean} */
export const hasJustArrived = (button) => performance.now() - (arrivals.get(spotOf(button)) ?? -Infinity) < 500;

/** Readies elements that have come from the server. @param {ParentNode} root */
export function prepare(root) {
  for (const time of root.querySelectorAll("time")) {
    const when = new Date(time.dateTime);
    const today = when.toDateString() === new Date().toDateString();
    time.textContent = when.toLocaleString([], { hourCycle: "h23", timeStyle: "medium", dateStyle: today ? undefined : "medium" });
  }
  document.dispatchEvent(new CustomEvent("prepare", { detail: root }));
}

/** @param {string} html is a whole page */
export function showPage(html) {
  const page = parse(html);
  for (const part of page.querySelectorAll("[data-live]")) drawn.set(part.id, part.outerHTML);
  document.title = page.title;
  document.body.replaceWith(page.body);
  prepare(document.body);
  const transcript = document.getElementById("transcript");
  transcript?.scrollTo(0, transcript.scrollHeight);
  // The browser has tried these while the page was still empty.
  if (history.state?.scrolled) scrollTo(0, history.state.scrolled);
  else document.getElementById(location.hash.slice(1))?.scrollIntoView();
  onscrollend = () => history.replaceState({ scrolled: scrollY }, "");
}

/** Replaces the live parts that have changed. @param {Document} page */
export function update(page) {
  const refocus = rememberFocus();
  noteArrivals(-Infinity);
  document.title = page.title;
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(fresh.id);
    if (!old || drawn.get(fresh.id) === fresh.outerHTML) continue;
    drawn.set(fresh.id, fresh.outerHTML);
    const folds = new Map([...old.querySelectorAll("summary")].map((summary) => [nameOf(summary), summary.parentNode.open]));
    old.replaceWith(fresh);
    for (const summary of fresh.querySelectorAll("summary")) summary.parentNode.open = folds.get(nameOf(summary)) ?? summary.parentNode.open;
    prepare(fresh);
  }
  noteArrivals(performance.now());
  refocus();
}

/**
 * Returns a function that gives the focus back if it has been lost. It goes to the same control or, if that is gone, to the part that held it,
 * and never to another button, which a key would press unseen.
 * @returns {() => void}
 */
export function rememberFocus() {
  const focused = document.activeElement;
  const name = nameOf(focused);
  const part = focused.closest("[data-live]")?.id ?? "main";
  return () => {
    if (focused === document.body || document.activeElement !== document.body) return;
    const same = [...document.querySelectorAll("a, button:enabled, summary")].find((control) => nameOf(control) === name);
    const next = same ?? [document.getElementById(part), document.getElementById("main")].find((e) => e?.checkVisibility());
    if (!same) next.tabIndex = -1;
    next.focus({ preventScroll: true });
  };
}

let toastTimer = 0;
/** A failure stays until it is clicked, or the next action begins. @param {string} message @param {boolean} failed */
export function toast(message, failed = false) {
  const box = document.getElementById("toast");
  clearTimeout(toastTimer);
  Object.assign(box, { textContent: message, className: failed ? "failed" : "", onclick: () => toast("") });
  if (message && !failed) toastTimer = setTimeout(() => toast(""), 10000);
}
