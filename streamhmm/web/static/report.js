// A report: the stream page, over data that is in the document.

import { diagnosticsCard } from "./diagnostics.js";
import { h } from "./dom.js";
import { display, figure } from "./format.js";
import { link, route } from "./route.js";
import { streamPage } from "./stream.js";
import { masthead } from "./widgets.js";

const report = JSON.parse(document.getElementById("report").textContent);
display.timeZone = report.timezone; // so that times read as they do in the file
const { compare } = new Intl.Collator(undefined, { numeric: true });
const held = report.streams.filter((page) => page.history).sort((a, b) => compare(a.stream, b.stream));
const picker = h("select", { "aria-label": "Stream", onchange: () => location.assign(link({ stream: picker.value })) },
  held.map(({ stream }) => h("option", { value: stream }, stream)));
const shortfall = held.length < report.streams.length &&
  h("p.share.muted", `This report holds ${figure(held.length)} of the file's ${figure(report.streams.length)} streams, taking first those with alerts.`);
const content = h("main.stack");
document.body.append(masthead(h("span.source", `Report on ${report.title} · times in ${report.timezone}`), held.length > 1 && picker), shortfall || "", content);

let shownPage, shownView;

function showReport() {
  const { stream = held[0].stream } = route(), page = held.find((one) => one.stream === stream);
  picker.value = stream;
  if (!page) return showMissing(stream);
  if (page !== shownPage) {
    shownView?.close();
    [shownPage, shownView] = [page, streamPage({ back: false })];
    content.replaceChildren(shownView.element, page.diagnostics ? diagnosticsCard(page.diagnostics) : "");
  }
  shownView.show(page);
}

function showMissing(stream) {
  const leftOut = report.streams.some((page) => page.stream === stream);
  shownView?.close();
  shownPage = shownView = null;
  content.replaceChildren(h("h1", stream),
    h("p", leftOut ? "This stream is in the file, but was left out of the report." : "The file has no such stream."),
    h("a", { href: "#" }, `Show ${held[0].stream}`));
}

addEventListener("hashchange", showReport);
showReport();
