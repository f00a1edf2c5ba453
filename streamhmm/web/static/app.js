// The dashboard: which view is open, keeping it fresh, and saying when it is not.

import { get, listen, Refusal } from "./api.js";
import { h, patch } from "./dom.js";
import { overview } from "./overview.js";
import { route } from "./route.js";
import { signIn } from "./sign-in.js";
import { streamPage } from "./stream.js";
import { masthead } from "./widgets.js";

const REST_FACTOR = 4; // a slow query is repeated less often, to spare the worker
const TROUBLE_MS = 5000; // between two looks at what the worker's events leave out

const status = h("span.status", { role: "status" }, "Connecting");
const pause = h("button", { onclick: togglePause }, "Pause");
const [banner, problem, trouble] = [0, 1, 2].map(() => h("p.banner", { role: "alert", hidden: true }));
const share = h("p.share.muted", { hidden: true });
const main = h("main", { tabindex: -1 });
document.body.append(masthead(status, pause), banner, problem, trouble, share, main);

let view, opened, worker;
let paused = false, loading = false, outdated = false, restUntil = 0, troubleDue = 0;

function liveStream(stream) {
  const page = streamPage({ ranges: [200, 1000, 5000, 20000] });
  const load = () => {
    const limit = page.limit(), { at } = route();
    return get("stream", { stream, limit, steps: Math.min(Math.ceil(limit / 8), 60), ...(at && { at }) });
  };
  return { ...page, load };
}

function navigate() {
  const { stream } = route();
  if (!view || stream !== opened) {
    const moved = Boolean(view);
    view?.close();
    [view, opened] = [stream ? liveStream(stream) : overview(), stream];
    document.title = stream ? `${stream} · streamhmm` : "streamhmm";
    main.replaceChildren(view.element);
    if (moved) main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  refresh();
}

async function refresh() {
  outdated = loading;
  if (loading) return;
  loading = true;
  const [asking, began] = [view, performance.now()];
  try {
    const data = await asking.load();
    if (asking === view) view.show(data, worker.now);
    say(problem, "");
  } catch (error) {
    if (error instanceof Refusal) say(problem, `The worker says: ${error.message}.`);
    else if (!(error instanceof TypeError || error instanceof DOMException)) throw error;
    else console.debug(error); // a lost connection, which `onLoss` reports
  } finally {
    loading = false;
    restUntil = began + REST_FACTOR * (performance.now() - began);
  }
  if (outdated) refresh();
}

function say(element, text) {
  patch(element, text);
  element.hidden = !text;
}

function showStatus(label, explanation = "") {
  patch(status, label);
  status.dataset.state = label;
  say(banner, explanation);
}

function onWorker(summary) {
  worker = summary;
  if (worker.unready) showStatus("Not receiving", `The worker is up, but ${worker.unready}.`);
  else showStatus(paused ? "Paused" : "Live");
  if (worker.partitions) {
    const { held, of } = worker.partitions;
    say(share, `This worker shows the streams of ${held.length} of the cluster's ${of} partitions.`);
  }
  if (performance.now() >= troubleDue) showTrouble();
  if (!view) navigate();
  else if (!paused && !loading && performance.now() > restUntil) refresh();
}

async function showTrouble() {
  troubleDue = performance.now() + TROUBLE_MS;
  const answer = await get("worker").catch(console.debug); // `onLoss` reports a lost worker
  if (!answer) return;
  const failing = answer.destinations.filter((one) => one.trouble);
  say(trouble, [
    ...failing.map((one) => `Notifications are not reaching ${one.name}: ${one.trouble}`),
    ...answer.notes,
    answer.reload_refused && `The edited configuration is not in use: ${answer.reload_refused}`,
  ].filter(Boolean).join(" · "));
}

async function onLoss(error) {
  if (error.status === 401) {
    showStatus("Locked");
    view?.close();
    view = null;
    await signIn(main);
  } else if (error instanceof Refusal) {
    showStatus("Waiting", `Waiting: ${error.message}.`);
  } else {
    const since = worker ? ` This is how things stood at ${new Date(worker.now).toLocaleTimeString()}.` : "";
    showStatus("Disconnected", `The worker cannot be reached.${since} Trying again…`);
  }
}

function togglePause() {
  paused = !paused;
  pause.textContent = paused ? "Resume" : "Pause";
}

addEventListener("hashchange", () => view && navigate());
listen(onWorker, onLoss);
