// This reads what a dialog's form is to post.

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Field */

/** @param {HTMLFormElement} form @returns {Field[]} */
export const fieldsOf = (form) => [...form.querySelectorAll("input[name], select[name], textarea[name]")];

/** @param {Field} field @returns {boolean} */
export function isEdited(field) {
  if (field.type === "checkbox") return field.checked !== field.defaultChecked;
  if (field.options) return field.selectedOptions[0] !== (field.querySelector("[selected]") ?? field.options[0]);
  return field.value !== field.defaultValue;
}

/** @param {Field} field @returns {string | number | boolean | string[] | number[] | undefined} */
function valueOf(field) {
  if ("list" in field.dataset) return fieldsOf(field.form).filter((box) => box.name === field.name && box.checked).map((box) => box.value);
  if (field.type === "checkbox") return field.checked;
  if ("ids" in field.dataset) return (field.value.match(/\d+/g) ?? []).map(Number);
  if ("words" in field.dataset) return field.value.split(",").map((word) => word.trim()).filter(Boolean);
  if (field.type === "number" || "number" in field.dataset) return field.value === "" ? undefined : Number(field.value);
  return field.value;
}

/** @param {HTMLFormElement} form @returns {object} */
export function bodyOf(form) {
  const body = JSON.parse(form.dataset.body ?? "{}");
  const edited = fieldsOf(form).filter(isEdited);
  for (const field of fieldsOf(form)) {
    const wanted = !("changed" in form.dataset) || edited.some((other) => other === field || other.dataset.with === field.name);
    if (wanted) body[field.name] = valueOf(field);
  }
  return body;
}

/** Says which values the API does not take, by their labels. @param {HTMLFormElement} form @param {string[]} names @returns {string} */
export function describeInvalid(form, names) {
  const field = fieldsOf(form).find((f) => names.includes(f.name));
  if (!field) return "One of the values is out of range.";
  field.focus();
  if ("list" in field.dataset) return "Tick at least one.";
  return `Check the value of “${field.labels[0].firstChild.textContent}”.`;
}
