// The server draws every page. This sends a page's changes to the API, and draws it again when the project changes.

const project = document.body.dataset.project;
const toast = document.getElementById("toast");
const transcript = document.getElementById("transcript");

/** @param {string} path @returns {URL} */
function inProject(path) {
  const url = new URL(path, location.href);
  url.searchParams.set("project", project);
  return url;
}

/** @param {ParentNode} root */
function localizeTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const when = new Date(time.dateTime);
    const today = when.toDateString() === new Date().toDateString();
    time.textContent = when.toLocaleString([], { hourCycle: "h23", timeStyle: "medium", dateStyle: today ? undefined : "medium" });
  }
}

let toastTimer = 0;
/** A failure stays until it is clicked. @param {string} message @param {boolean} failed */
function tell(message, failed) {
  clearTimeout(toastTimer);
  Object.assign(toast, { textContent: message, hidden: false, className: failed ? "failed" : "" });
  if (!failed) toastTimer = setTimeout(() => (toast.hidden = true), 6000);
}

/** What the server last sent for each live part, so that one which has not changed keeps its focus and folds. */
const drawn = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.outerHTML]));
let latest = 0;

/** @param {boolean} shared lets the server answer with the copy that it has drawn for all live viewers */
async function redraw(shared) {
  const turn = ++latest;
  const response = await fetch(location.href, { headers: shared ? { "Belay-Live": "1" } : {} });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (turn !== latest) return;
  if (!response.ok) return location.reload();
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(fresh.id);
    if (!old || old.open || drawn.get(fresh.id) === fresh.outerHTML) continue;
    drawn.set(fresh.id, fresh.outerHTML);
    const focus = [...old.querySelectorAll("a, button, summary")].indexOf(document.activeElement);
    localizeTimes(fresh);
    old.replaceWith(fresh);
    // The same place may now hold another button, which a key must not press unseen.
    const next = fresh.querySelectorAll("a, button, summary")[focus];
    const was = old.querySelectorAll("a, button, summary")[focus];
    if (next && next.dataset.api === was.dataset.api && next.textContent === was.textContent) next.focus({ preventScroll: true });
  }
}

/** Parts that are there already keep their folds. */
async function followTranscript() {
  const response = await fetch(inProject(transcript.dataset.from), { headers: { "Belay-Live": "1" } });
  if (!response.ok) return;
  const parts = [...new DOMParser().parseFromString(await response.text(), "text/html").getElementById("transcript").children];
  const atEnd = transcript.scrollHeight - transcript.scrollTop - transcript.clientHeight < 40;
  parts.forEach((fresh, i) => {
    const old = transcript.children[i];
    if (!old) transcript.append(fresh);
    else if (old.firstChild.textContent !== fresh.firstChild.textContent) old.replaceWith(fresh);
    else if (old.lastChild.textContent !== fresh.lastChild.textContent) old.lastChild.replaceWith(fresh.lastChild);
  });
  while (transcript.children[parts.length]) transcript.lastChild.remove();
  if (atEnd) transcript.scrollTop = transcript.scrollHeight;
}

/** @param {HTMLFormElement} form @returns {Record<string, string | number | boolean | number[]>} */
function bodyOf(form) {
  const body = {};
  for (const field of form.elements) {
    const same = field.type === "checkbox" ? field.checked === field.defaultChecked
      : field.options ? field.selectedOptions[0] === (field.querySelector("[selected]") ?? field.options[0])
      : field.value === field.defaultValue;
    if (!field.name || (same && "changed" in form.dataset)) continue;
    if (field.type === "checkbox") body[field.name] = field.checked;
    else if ("ids" in field.dataset) body[field.name] = (field.value.match(/\d+/g) ?? []).map(Number);
    else if (field.type !== "number") body[field.name] = field.value;
    else if (field.value !== "") body[field.name] = field.valueAsNumber;
  }
  return body;
}

/** @param {string} route is "METHOD /path" @param {object} body @param {HTMLButtonElement} button */
async function call(route, body, button) {
  const [method, path] = route.split(" ");
  const label = button.textContent;
  Object.assign(button, { ariaBusy: "true", textContent: button.dataset.busy ?? label });
  try {
    const response = await fetch(inProject(path), { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.errors?.map((e) => `${e.location}: ${e.message}`).join("\n") ?? answer.detail);
    const message = button.dataset.done ?? answer.message;
    if (message) tell(message, false);
    else toast.hidden = true;
    if (answer.token) {
      document.getElementById("issued").hidden = false;
      document.querySelector("#issued pre").textContent = answer.token;
    }
  } finally {
    Object.assign(button, { ariaBusy: null, textContent: label });
  }
}

document.addEventListener("click", async (event) => {
  if (event.target === toast) toast.hidden = true;
  const button = event.target.closest("button");
  if (!button) return;
  const { open, api, body, confirm: question } = button.dataset;
  if (open) document.getElementById(open).showModal();
  if ("close" in button.dataset) button.closest("dialog").close();
  if (!api || button.ariaBusy || (question && !confirm(question))) return;
  try {
    await call(api, button.name ? { [button.name]: button.value } : JSON.parse(body ?? "{}"), button);
    await redraw(false);
  } catch (error) {
    tell(error.message, true);
  }
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.api) return;
  event.preventDefault();
  const button = form.querySelector("button.primary");
  const problem = form.querySelector(".error");
  const body = bodyOf(form);
  if (button.ariaBusy) return;
  try {
    if (Object.keys(body).length > 0) await call(form.dataset.api, body, button);
    problem.textContent = "";
    form.closest("dialog").close();
    form.reset();
    await redraw(false);
  } catch (error) {
    problem.textContent = error.message;
  }
});

/** A hidden page lets go of its stream, since a browser has only six connections to a server. */
function follow() {
  const offline = document.getElementById("offline");
  let stream, retry, last = {};
  function connect() {
    stream?.close();
    clearTimeout(retry);
    if (document.hidden) return;
    stream = new EventSource(inProject("/api/stream"));
    stream.onerror = () => {
      offline.hidden = false;
      if (stream.readyState === EventSource.CLOSED) retry = setTimeout(() => redraw(false).finally(connect), 3000);
    };
    stream.onmessage = async ({ data }) => {
      const pulse = JSON.parse(data);
      const before = last;
      [last, offline.hidden] = [pulse, true];
      if (pulse.state !== before.state) await redraw(true);
      if (transcript && (pulse.state !== before.state || pulse.output !== before.output)) await followTranscript();
    };
  }
  document.addEventListener("visibilitychange", connect);
  connect();
  // Features, files and git change without an event.
  setInterval(() => document.hidden || !offline.hidden || redraw(true), 15000);
}

localizeTimes(document);
transcript?.scrollTo(0, transcript.scrollHeight);
if (project) follow();
