// This carries out a page's buttons and dialogs. Each request names the version that it was offered for.

import { bodyOf, describeInvalid, fieldsOf, isEdited } from "./forms.js";
import { redraw } from "./live.js";
import { hasJustArrived, nameOf, prepare, rememberFocus, toast } from "./page.js";
import { ask } from "./session.js";

/** The names of the buttons whose request is under way. A redraw may replace the button meanwhile. @type {Set<string>} */
const busy = new Set();

/** @param {HTMLButtonElement} button @param {() => Promise<void>} work */
async function whileBusy(button, work) {
  const name = nameOf(button);
  const label = button.textContent;
  if (busy.has(name)) return;
  busy.add(name);
  Object.assign(button, { ariaBusy: "true", textContent: button.dataset.busy ?? label });
  toast("");
  try {
    await work();
  } catch (error) {
    toast(error.message, true);
    if (error.isStale) await redraw();
  } finally {
    busy.delete(name);
    Object.assign(button, { ariaBusy: null, textContent: label });
  }
}

/** @param {DOMStringMap} offer has the route as "METHOD /path" @param {object} body @returns {Promise<Record<string, string>>} */
async function send({ api, version = "", key = "" }, body) {
  const [method, url] = api.split(" ");
  const headers = { "Content-Type": "application/json", "If-Match": version, "Idempotency-Key": key };
  return JSON.parse(await ask(url, { method, headers, body: JSON.stringify(body) }));
}

/**
 * @param {string} url @param {string} version @param {Record<string, string | boolean>} typed is filled into its fields
 * @param {HTMLDialogElement} [old] is closed once the new one has come
 */
export async function openDialog(url, version = "", typed = {}, old = undefined) {
  const dialog = document.createElement("dialog");
  dialog.innerHTML = await ask(url, { headers: { "If-Match": version } });
  old?.close();
  if (document.querySelector("dialog[open]")) return;
  const form = dialog.querySelector("form");
  for (const field of fieldsOf(form).filter(({ name }) => name in typed)) field[field.type === "checkbox" ? "checked" : "value"] = typed[field.name];
  dialog.oncancel = (event) => {
    if (form.elements.message?.value.trim() && !confirm("Throw your message away?")) event.preventDefault();
  };
  // The server does a request only once for one key and one content, so a lost answer can be asked for again.
  Object.assign(form.dataset, { url, key: crypto.getRandomValues(new Uint32Array(4)).join("-") });
  dialog.ariaLabel = form.querySelector("h2").textContent;
  const refocus = rememberFocus();
  dialog.onclose = () => {
    dialog.remove();
    refocus();
  };
  document.body.append(dialog);
  prepare(dialog);
  dialog.showModal();
}

/** Opens a dialog again as it is now, with what has been entered. @param {HTMLFormElement} form */
async function reopen(form) {
  const edited = fieldsOf(form).filter((field) => isEdited(field) && !("list" in field.dataset));
  const typed = Object.fromEntries(edited.map((field) => [field.name, field.type === "checkbox" ? field.checked : field.value]));
  await openDialog(form.dataset.url, "", typed, form.closest("dialog")).catch((error) => (form.querySelector(".error").textContent = error.message));
}

/** @param {HTMLFormElement} form */
async function submit(form) {
  const body = bodyOf(form);
  let answer = {};
  try {
    if (Object.keys(body).length > 0 || !("changed" in form.dataset)) answer = await send(form.dataset, body);
  } catch (error) {
    form.querySelector(".error").textContent = error.fields ? describeInvalid(form, error.fields) : error.message;
    if (!error.isStale) return;
    form.querySelector("button.primary").disabled = true;
    form.querySelector("[data-reopen]").hidden = false;
    form.querySelector("[data-reopen]").focus();
    return;
  }
  // A dialog with a template shows its answer there.
  const result = form.querySelector("template")?.content.firstElementChild;
  if (result) {
    for (const place of result.querySelectorAll("[data-answer]")) place.textContent = answer[place.dataset.answer];
    form.replaceWith(result);
    result.querySelector(".primary").focus();
  } else {
    form.closest("dialog").close();
  }
  toast(answer.message ?? "");
  await redraw();
}

/** @param {HTMLButtonElement} button */
async function copy(button) {
  const secret = button.closest("dialog").querySelector("pre");
  getSelection().selectAllChildren(secret);
  button.textContent = await navigator.clipboard?.writeText(secret.textContent).then(() => "Copied", () => null) ?? "Selected: copy it by hand";
}

/** @param {HTMLButtonElement} button @param {boolean} pointed says that it was clicked or tapped, and not pressed with a key */
function press(button, pointed) {
  const { api, body, dialog, version, confirm: question } = button.dataset;
  if ("close" in button.dataset) button.closest("dialog").close();
  else if ("copy" in button.dataset) copy(button);
  else if ("reopen" in button.dataset) whileBusy(button, () => reopen(button.form));
  else if (dialog) whileBusy(button, () => openDialog(dialog, version));
  else if (api && pointed && hasJustArrived(button)) toast("The page changed just as you clicked, so nothing was done.", true);
  else if (api && !busy.has(nameOf(button)) && (!question || confirm(question))) {
    whileBusy(button, async () => {
      toast((await send(button.dataset, JSON.parse(body ?? "{}"))).message ?? "");
      await redraw();
    });
  }
}

export function listenForActions() {
  document.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    // The second click of a double click may land on another button than the first.
    if (button && event.detail > 1) event.preventDefault();
    else if (button) press(button, event.detail === 1);
  });
  document.addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter" && event.target.matches("button, input")) event.preventDefault();
  });
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (!form.dataset.api) return;
    event.preventDefault();
    whileBusy(form.querySelector("button.primary"), () => submit(form));
  });
}
