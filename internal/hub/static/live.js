// This draws the page again whenever the project changes.

import { parse, update } from "./page.js";
import { request } from "./session.js";

let latest = 0;

/** @param {string} state is one that the stream has told of. It lets the server answer with the copy that it has drawn for all who have seen that. */
export async function redraw(state = "") {
  const turn = ++latest;
  let response, html;
  try {
    response = await request(location.href, { headers: { Accept: "text/html", "Belay-Live": state } });
    html = await response.text();
  } catch {
    return showOffline(true);
  }
  if (turn !== latest) return;
  if (response.ok) update(parse(html));
  // The page that says why takes the place of this one, but not while somebody types.
  else if (response.status < 500 && !document.querySelector("dialog")) location.reload();
  showOffline(!response.ok);
}

/** @param {boolean} offline */
function showOffline(offline) {
  document.getElementById("offline").hidden = !offline;
}

/** Parts that are there already keep their folds. @param {HTMLElement} transcript @param {string} state */
async function followTranscript(transcript, state) {
  const response = await request(transcript.dataset.from, { headers: { "Belay-Live": state } });
  if (!response.ok) return;
  const parts = [...parse(await response.text()).getElementById("transcript").children];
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

/** Reads the server's events. EventSource cannot send a token. @param {AbortSignal} signal @returns {AsyncGenerator<{state: string, output: number}>} */
async function* pulses(signal) {
  const response = await request(document.body.dataset.stream, { signal });
  if (!response.ok) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let text = "", read; !(read = await reader.read()).done; ) {
    const events = (text + read.value).split("\n\n");
    text = events.pop();
    if (events.length > 0) yield JSON.parse(events.at(-1).slice("data: ".length));
  }
}

/** @param {AbortSignal} signal */
async function listen(signal) {
  const transcript = document.getElementById("transcript");
  let last = {};
  // The stream repeats itself every ten seconds. Features, files and git change without an event, so that redraws the page too.
  for await (const pulse of pulses(signal)) {
    if (pulse.state !== last.state || pulse.output === last.output) await redraw(pulse.state);
    if (transcript && (pulse.state !== last.state || pulse.output !== last.output)) await followTranscript(transcript, pulse.state);
    last = pulse;
  }
}

/** A hidden page lets go of its stream, since a browser has only six connections to a server. It only looks now and then, for the count in its title. */
export async function follow() {
  for (;;) {
    const turn = new AbortController();
    document.addEventListener("visibilitychange", () => turn.abort(), { signal: turn.signal });
    // However the stream ends, the redraw below says what is the matter.
    if (!document.hidden) await listen(turn.signal).catch(() => {});
    if (!turn.signal.aborted) {
      await redraw();
      await new Promise((done) => {
        setTimeout(done, document.hidden ? 60000 : 3000);
        turn.signal.onabort = done;
      });
    }
    turn.abort();
  }
}
