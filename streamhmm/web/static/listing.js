// What every long list has: a search, filters and pages, all kept in the address, and a download.

import { get } from "./api.js";
import { h, patch } from "./dom.js";
import { figure } from "./format.js";
import { amend, link, route } from "./route.js";

const PAGE = 50;
const CHOICES_MS = 5000;

const pageNumber = () => Math.min(Math.max(parseInt(route().page) || 1, 1), 1e7);

/** The parameters of a list's query: its page, and those of `given` that are set. */
export function listQuery(given = {}) {
  const set = Object.entries(given).filter(([, value]) => value);
  return { ...Object.fromEntries(set), offset: PAGE * (pageNumber() - 1), limit: PAGE };
}

let choices, choicesDue = 0;

/** The states and kinds of alert to filter by, which seldom change. */
export async function filterChoices() {
  if (performance.now() >= choicesDue) {
    choices = await get("filters");
    choicesDue = performance.now() + CHOICES_MS;
  }
  return choices;
}

/** A menu for one key of the address. `show` takes pairs of a value and a label. */
export function menu(key, label) {
  const element = h("select", { "aria-label": label, onchange: () => amend({ [key]: element.value, page: null }) });
  function show(options) {
    const chosen = route()[key] ?? "";
    const all = options.some(([value]) => value === chosen) ? options : [...options, [chosen, chosen]];
    patch(element, all.map(([value, text]) => h("option", { value }, text)));
    if (element.value !== chosen) element.value = chosen;
    element.classList.toggle("set", Boolean(chosen));
  }
  return { element, show };
}

/** `search` labels a search box, if there is to be one. `save` downloads what is shown. */
export function listCard({ title, search, menus = [], save }) {
  const box = search && h("input", {
    type: "search", placeholder: `${search}  ( / )`, "aria-label": search,
    value: route().search, oninput: () => amend({ search: box.value, page: null }),
  });
  const heading = h("h2", { tabindex: -1 }, title), list = h("div"), pages = h("nav.pages", { "aria-label": "Pages" });
  const button = h("button", { onclick: save, hidden: true }, "Download CSV");
  const element = h("section.card", h("div.heading", heading, button, box),
    h("div.controls.filters", menus.map((one) => one.element)), list, pages);
  let shownOffset;

  /** `count` is how many entries `content` has. */
  function show({ total, offset }, count, content) {
    if (box && document.activeElement !== box) box.value = route().search ?? "";
    const turned = offset !== shownOffset && pages.contains(document.activeElement);
    shownOffset = offset;
    button.hidden = !count;
    patch(heading, title, " ", h("span.muted", figure(total)));
    patch(list, content);
    patch(pages, (total > PAGE || offset > 0) && pager(total, offset, count));
    if (turned) {
      heading.focus({ preventScroll: true });
      element.scrollIntoView();
    }
  }

  function focusSearch(event) {
    if (!box || event.key !== "/" || event.target.matches("input")) return;
    event.preventDefault();
    box.focus();
  }

  addEventListener("keydown", focusSearch);
  return { element, show, close: () => removeEventListener("keydown", focusSearch) };
}

function pager(total, offset, count) {
  const page = offset / PAGE + 1;
  const to = (target, text, possible) =>
    h("a", { href: possible && link({ ...route(), page: target }), tabindex: possible && 0 }, text);
  return [
    to(Math.max(Math.min(page - 1, Math.ceil(total / PAGE)), 1), "← Previous", page > 1),
    h("span.muted", count > 0 && `${figure(offset + 1)} to ${figure(offset + count)} of ${figure(total)}`),
    to(page + 1, "Next →", offset + PAGE < total),
  ];
}
