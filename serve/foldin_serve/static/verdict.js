// The banner: whether to trust the model, why, and what is being done.

import { byId, duration } from "./page.js";

const SILENT_MILLISECONDS = 30_000;
const HEADINGS = {
  healthy: "✓ Healthy",
  warning: "▲ Warning",
  drift: "✕ Drift",
  too_little_data: "Too little data",
  unknown: "No verdict",
};

export function showUnknown(reason, action = "") {
  show("unknown", reason, action);
}

export function showVerdict(data) {
  const { report, now, models } = data;
  const trouble = data.trouble ?? data.store_trouble;
  if (!report) {
    const train = models.length ? "" : " The store is empty, so run foldin train FILE too.";
    showUnknown("No worker has reported yet.", `Run foldin stream.${train}${said(trouble)}`);
  } else if (now - report.time > SILENT_MILLISECONDS) {
    const silence = duration((now - report.time) / 1000);
    showUnknown(`No worker has reported for ${silence}.`, `Is foldin stream running?${said(trouble)}`);
  } else {
    const { level, reason } = report.drift.verdict;
    show(level, reason, beingDone(data) + said(trouble));
  }
}

function beingDone({ report, models, paused }) {
  const { retrainer, drift, model } = report;
  const last = models.at(-1);
  if (retrainer?.training) return "A new model is being trained now.";
  if (last?.model > model) return `Model ${last.model} is being swapped in.`;
  if (paused) return "A rollback has paused retraining until foldin resume.";
  const rejected = last?.state === "rejected" ? `The last candidate was rejected: ${last.review.objection}. ` : "";
  if (retrainer) return `${rejected}The retrainer is watching (${retrainer.why}).`;
  const urgent = drift.verdict.level === "drift" || !model;
  return `${rejected}No retrainer is watching${urgent ? ": run foldin retrain --watch" : ""}.`;
}

const said = (trouble) => (trouble ? ` (${trouble})` : "");

function show(level, reason, action) {
  byId("verdict").className = level;
  document.body.classList.toggle("stale", level === "unknown");
  document.title = `${HEADINGS[level]} · foldin`;
  for (const [id, text] of Object.entries({ level: HEADINGS[level], reason, action })) {
    if (byId(id).textContent !== text) byId(id).textContent = text;
  }
}
