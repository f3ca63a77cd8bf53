// The figures that are not charts.

import { byId, duration, fillTable, points, whole } from "./page.js";

const SEGMENTS = { known: "Neither", new_user: "The user", new_item: "The item", both_new: "Both" };

export function showTables(data) {
  showModels(data);
  const { report, facts } = data;
  if (!report) return;
  const { segments, farthest } = report.drift;
  const rows = Object.entries(SEGMENTS).map(([name, label]) => {
    const found = segments[name];
    const three = [found?.live, found?.frozen, facts?.reference.errors[name]];
    const cells = ["rmse", "mae", "bias"].map((measure) => three.map((errors) => points(errors?.[measure])).join(" / "));
    return [label, whole(found?.ratings ?? 0), ...cells];
  });
  fillTable("segments", ["New", "Ratings", "RMSE live / frozen / training", "MAE", "Bias"], rows);
  for (const kind of ["user", "item"]) {
    const moved = Object.entries(farthest[kind] ?? {}).sort((one, other) => other[1] - one[1]);
    fillTable(`far-${kind}`, ["Id", "Points"], moved.map(([id, far]) => [id, points(far)]), "None has moved under this model.");
  }
  const dead = Object.entries(data.dead_letters).map(([reason, count]) => [reason, whole(count)]);
  fillTable("dead", ["Reason", "Events"], dead, "None.");
}

function showModels({ models, report, facts, now }) {
  const age = (row) => (row.created ? duration(Math.max(1, Math.round((now - Date.parse(row.created)) / 1000))) : "–");
  const change = (found) => (found ? `${points(found.serving)} → ${points(found.candidate)}` : "–");
  const rows = models.map((row) => {
    const { scores, trigger, objection } = row.review;
    const why = objection ? `${trigger}; ${row.state === "rejected" ? "" : "although "}${objection}` : trigger;
    return [row.model ?? "–", row.state, age(row), whole(row.ratings), change(scores.new), change(scores.old), why];
  });
  const headings = ["Model", "State", "Age", "Ratings", "RMSE on new", "RMSE on older", "Trigger"];
  fillTable("models", headings, rows.reverse(), "There is no snapshot yet.");

  const served = models.find((row) => row.model === report?.model);
  const workers = report?.pipeline.workers;
  byId("summary").textContent = served && facts
    ? `Model ${served.model} · ${age(served)} old · ${whole(facts.ratings)} ratings · ${workers} worker${workers === 1 ? "" : "s"}`
    : "";
}
