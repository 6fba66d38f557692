// The token is kept in the origin's own storage. A cookie would also go to every other port of the host.

export const keptToken = () => localStorage.getItem("token") ?? "";
export const forgetToken = () => localStorage.removeItem("token");
/** @param {string} token */
export const keepToken = (token) => localStorage.setItem("token", token);

/** @param {string} pasted is a token, or a link with one @returns {string} */
export const tokenIn = (pasted) => encodeURIComponent(pasted.trim().replace(/^.*[?&]token=([^&]*).*$/, "$1"));

/** Refusal is an answer of the hub that says no. */
export class Refusal extends Error {
  /** @param {number} status @param {{detail?: string, errors?: {location: string}[]}} problem */
  constructor(status, problem) {
    const detail = problem.detail ?? `The hub answered with the status ${status}`;
    super(detail[0].toUpperCase() + detail.slice(1));
    /** Says that what the page showed has changed. */
    this.isStale = status === 412;
    /** Names the fields whose values the API does not take. */
    this.fields = status === 422 ? (problem.errors ?? []).map((e) => e.location?.replace(/^body\.?|\[.*/g, "")) : null;
  }
}

/** @param {string} url @param {RequestInit & {token?: string}} options @returns {Promise<Response>} */
export async function request(url, { token = keptToken(), headers, ...options } = {}) {
  try {
    return await fetch(url, { ...options, headers: { Authorization: `Bearer ${token}`, "Belay-Page": "1", ...headers } });
  } catch (cause) {
    throw new Error("The hub does not answer. Check that it is running, and try again.", { cause });
  }
}

/** Returns the text of an answer that says yes. @param {string} url @param {RequestInit} options @returns {Promise<string>} */
export async function ask(url, options = {}) {
  const response = await request(url, options);
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => ({})));
  return response.text().catch((cause) => {
    throw new Error("The hub's answer was cut off. Try again.", { cause });
  });
}
