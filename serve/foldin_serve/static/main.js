import { forgetCharts, showCharts } from "./charts.js";
import { ask, byId } from "./page.js";
import { showTables } from "./tables.js";
import { showUnknown, showVerdict } from "./verdict.js";
import { showVisitor } from "./visitor.js";

const EVERY_MILLISECONDS = 2000;

async function refresh() {
  let data;
  try {
    data = await ask(`dashboard?minutes=${byId("minutes").value}`, { signal: AbortSignal.timeout(10_000) });
  } catch {
    return showUnknown("foldin serve does not answer.");
  }
  document.body.classList.toggle("empty", !data.report?.model);
  showVerdict(data);
  showTables(data);
  if (data.report?.model) showCharts(data);
  await showVisitor(data.facts);
}

async function keepRefreshing() {
  await refresh().finally(() => setTimeout(keepRefreshing, EVERY_MILLISECONDS));
}

byId("minutes").onchange = refresh;
matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  forgetCharts();
  refresh();
};
keepRefreshing();
