// The server draws every page and dialog. These scripts sign in, send a page's changes to the API, and draw it again when the project changes.

import { listenForActions } from "./actions.js";
import { listenToDiffs } from "./diff.js";
import { follow } from "./live.js";
import { showPage } from "./page.js";
import { forgetToken, keepToken, keptToken, request, tokenIn } from "./session.js";

/** Asks for this address again, now with a token. @param {string} token */
async function signIn(token) {
  let response;
  try {
    // A page may refuse a good token, and a proxy may fail a bad one, so a new token is kept on the word of this route.
    if (token !== keptToken() && (await request("/api/projects", { token })).ok) keepToken(token);
    response = await request(location.href, { token, headers: { Accept: "text/html" } });
    showPage(await response.text());
  } catch (error) {
    document.querySelector("#sign-in .error").textContent = error.message;
    return askForToken();
  }
  if (response.status === 401) {
    if (token === keptToken()) forgetToken();
    return askForToken();
  }
  if (document.body.dataset.stream) follow();
}

function askForToken() {
  const form = document.getElementById("sign-in");
  form.hidden = false;
  form.elements.token.focus();
  form.onsubmit = (event) => {
    event.preventDefault();
    signIn(tokenIn(form.elements.token.value));
  };
}

document.addEventListener("click", (event) => {
  if (event.target.id !== "sign-out") return;
  forgetToken();
  location.reload();
});
// Another tab has signed in or out.
addEventListener("storage", () => (!keptToken() || document.getElementById("sign-in")) && location.reload());
listenForActions();
listenToDiffs();

let token = keptToken();
if (location.pathname === "/login") {
  token = tokenIn(location.search) || token;
  history.replaceState(null, "", "/");
}
if (document.getElementById("sign-in")) token ? signIn(token) : askForToken();
