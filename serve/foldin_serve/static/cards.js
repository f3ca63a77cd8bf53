// Which charts there are. A line names a series of /dashboard; bars come from the latest report.

import { duration, percent, short } from "./page.js";

const signal = (name, title, note, format) => ({ title, note, format, signal: name, lines: { [`signal.${name}`]: title } });
const deviations = (value) => (value == null ? "–" : `${(+value.toFixed(2)).toFixed(2)} σ`);

export const CARDS = {
  signals: [
    signal("error", "Error above training", "Live RMSE, for users with 10 ratings or more", percent),
    signal("bias", "Shift in ratings", "Rating less the snapshot's prediction", deviations),
    signal("new_items", "Ratings of new items", "Items that the model was not trained on", percent),
  ],
  error: [
    {
      title: "RMSE", note: "Live users against the frozen snapshot's", format: short, loose: true,
      lines: { "rmse.live": "live", "rmse.frozen": "frozen" },
      level: ["at training", (facts) => facts.validation_rmse],
    },
  ],
  input: [
    {
      title: "Rating values", note: "Share of the latest ratings", format: percent, signal: "ratings",
      labels: (reference) => reference.levels.map(short), bars: "level_shares",
    },
    {
      title: "Item popularity", note: "The snapshot's items in fifths of its ratings", format: percent, signal: "popularity",
      labels: () => ["top", "2nd", "3rd", "4th", "tail"], bars: "tier_shares",
    },
    {
      title: "New users, unsettled items", note: "Share of the latest ratings", format: percent,
      lines: { "share.new_users": "new users", "share.unsettled": "unsettled" },
      level: ["in snapshot", (facts) => facts.reference.unsettled_share],
    },
  ],
  factors: [
    {
      title: "Movement", note: "Change in an updated id's predicted ratings", format: short,
      lines: { "movement.user": "users", "movement.item": "items" },
    },
  ],
  pipeline: [
    { title: "Events a second", note: "Accepted, over all workers", format: short, lines: { "events.rate": "events" } },
    { title: "Lag", note: "Records that wait", format: short, lines: { "lag.intake": "input", "lag.fold": "log" } },
    {
      title: "Event to publish", note: "For the oldest event of each batch", format: duration,
      lines: { "latency.p50": "median", "latency.p99": "99th percentile" },
    },
    { title: "Batch size", note: "Events", format: short, lines: { "batch.intake": "intake", "batch.fold": "fold" } },
    {
      title: "Time per stage", note: "For one batch", format: duration,
      lines: { "stage.intake": "intake", "stage.fold": "fold", "stage.publish": "publish" },
    },
  ],
};
