// A report: the stream page, over data that is in the document.

import { diagnosticsCard } from "./diagnostics.js";
import { h } from "./dom.js";
import { display } from "./format.js";
import { amend, route } from "./route.js";
import { streamPage } from "./stream.js";
import { masthead } from "./widgets.js";

const report = JSON.parse(document.getElementById("report").textContent);
display.timeZone = report.timezone; // so that times read as they do in the file
const picker = h("select", { "aria-label": "Stream", onchange: () => amend({ stream: picker.value }) },
  report.streams.map(({ stream }) => h("option", { value: stream }, stream)));
const content = h("main.stack");
document.body.append(masthead(h("span.source", `Report on ${report.title} · times in ${report.timezone}`), report.streams.length > 1 && picker), content);

let shownPage, shownView;

function showReport() {
  const page = report.streams.find(({ stream }) => stream === route().stream) ?? report.streams[0];
  if (page !== shownPage) {
    const size = page.history.seq.length;
    const ranges = [...[200, 1000, 5000].filter((range) => range < size), size];
    shownView?.close();
    [shownPage, shownView] = [page, streamPage({ ranges, usual: Math.min(size, 1000), back: false })];
    content.replaceChildren(shownView.element, page.diagnostics ? diagnosticsCard(page.diagnostics) : "");
    picker.value = page.stream;
  }
  shownView.show(page);
}

addEventListener("hashchange", showReport);
showReport();
