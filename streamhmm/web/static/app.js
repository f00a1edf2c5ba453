// The dashboard: which view is open, keeping it fresh, and saying when it is not.

import { alertsPage } from "./alerts-page.js";
import { get, isLoss, listen, Refusal } from "./api.js";
import { h, patch } from "./dom.js";
import { figure } from "./format.js";
import { allowWriting } from "./orders.js";
import { overview } from "./overview.js";
import { rejectionsPage } from "./rejections.js";
import { link, route } from "./route.js";
import { signIn } from "./sign-in.js";
import { banners, showRefusal, showStatus, showTrouble, status } from "./status.js";
import { streamPage } from "./stream.js";
import { masthead } from "./widgets.js";

const REST_FACTOR = 4; // a slow query is repeated less often, to spare the worker
const LONGEST_REST_MS = 5000;
const LATE_MS = 4000; // to wait for an answer before admitting that the page is behind
const DETAILS_MS = 5000; // between two looks at what the worker's events leave out
const LISTS = new Map([["alerts", ["Alerts", alertsPage]], ["rejections", ["Rejections", rejectionsPage]]]);

const pause = h("button", { onclick: () => setPaused(!paused) }, "Pause");
const tabs = h("nav.tabs", { "aria-label": "Views" });
const main = h("main", { tabindex: -1 });
document.body.append(masthead(tabs, status, pause), ...banners, main);

let view, opened, shown; // `shown` is the view's last answer, with its query and its time
let worker, details, detailsDue = 0;
let connected = false, paused = false, loading = false, outdated = false, restUntil = 0;
let waitingSince = null; // for an answer, however many tries that takes
let overviewLink = "#"; // as it was left, with its search and filters

function liveStream(stream) {
  const page = streamPage();
  page.element.querySelector("a.back")?.setAttribute("href", overviewLink);
  return { ...page, load: () => get("stream", { stream, ...page.query() }) };
}

function navigate() {
  const { stream, list } = route();
  const [title, make] = stream ? [stream, () => liveStream(stream)] : LISTS.get(list) ?? ["", overview];
  if (!title) overviewLink = link(route());
  const wanted = link(stream ? { stream } : { list: title });
  if (!view || wanted !== opened) {
    const moved = Boolean(view);
    view?.close();
    [view, opened, shown] = [make(), wanted, null];
    document.title = title ? `${title} · streamhmm` : "streamhmm";
    main.replaceChildren(view.element);
    if (moved) main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  // What needs no new data can be shown while paused. Anything else ends the pause.
  if (paused && shown?.query === JSON.stringify(view.query())) view.show(shown.data, shown.now, details);
  else setPaused(false);
}

async function refresh() {
  outdated = loading;
  if (loading || !view) return;
  loading = true;
  const [asking, query, began] = [view, JSON.stringify(view.query()), performance.now()];
  waitingSince ??= began;
  try {
    const [data] = await Promise.all([asking.load(), began >= detailsDue && loadDetails()]);
    if (asking === view && query === JSON.stringify(view.query()) && !(paused && shown)) {
      shown = { data, query, now: worker.now };
      view.show(data, worker.now, details);
    }
    answered(began);
  } catch (error) {
    if (error instanceof Refusal) answered(began, error);
    else if (isLoss(error)) console.debug(error); // the status says so
    else throw error;
  } finally {
    loading = false;
  }
  if (outdated) refresh();
}

function answered(began, refusal) {
  const now = performance.now();
  waitingSince = null;
  restUntil = now + Math.min((REST_FACTOR - 1) * (now - began), LONGEST_REST_MS);
  showRefusal(refusal);
  showState();
}

async function loadDetails() {
  details = await get("worker");
  detailsDue = performance.now() + DETAILS_MS;
  allowWriting(!details.read_only);
  showTrouble(details);
}

const asItStood = () => (shown ? ` This is how things stood at ${new Date(shown.now).toLocaleTimeString()}.` : "");

function showState() {
  if (!connected) return;
  const { unready, broker_trouble: cause, open_alerts: open } = worker;
  const late = waitingSince !== null && performance.now() - waitingSince > LATE_MS;
  if (unready) showStatus("Not receiving", `The worker is up, but ${unready}${cause ? `: ${cause}` : ""}.`);
  else if (paused) showStatus("Paused");
  else if (late) showStatus("Behind", `The worker is slow to answer.${asItStood()}`);
  else showStatus("Live");
  const tab = (href, current, ...content) => h("a", { href, "aria-current": current && "page" }, content);
  patch(tabs,
    tab(overviewLink, opened === "#", "Streams"),
    tab(link({ list: "alerts" }), opened === link({ list: "Alerts" }), "Alerts", open > 0 && h("span.badge", figure(open))));
}

function onWorker(summary) {
  if (!connected) restUntil = detailsDue = 0;
  [worker, connected] = [summary, true];
  if (!view) navigate();
  else if (!paused && !loading && performance.now() > restUntil) refresh();
  showState();
}

async function onLoss(error) {
  connected = false;
  waitingSince ??= performance.now();
  if (error.status === 401) {
    showStatus("Locked");
    view?.close();
    view = null;
    await signIn(main);
    waitingSince = null;
  } else if (error instanceof Refusal) {
    showStatus("Waiting", `Waiting: ${error.message}.`);
  } else {
    showStatus("Disconnected", `The worker cannot be reached.${asItStood()} Trying again…`);
  }
}

function setPaused(wanted) {
  paused = wanted;
  pause.textContent = paused ? "Resume" : "Pause";
  showState();
  if (!paused) refresh();
}

addEventListener("hashchange", () => view && navigate());
addEventListener("ordered", () => setPaused(false));
listen(onWorker, onLoss);
