// Drawing the cards with Chart.js.

import { CARDS } from "./cards.js";
import { byId, element } from "./page.js";

const TONES = ["first", "second", "third"];
const tone = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const drawn = new Map();

export function showCharts(data) {
  Object.assign(Chart.defaults, { color: tone("faint"), borderColor: tone("line") });
  for (const [section, cards] of Object.entries(CARDS)) {
    for (const card of cards) {
      if (!drawn.has(card)) drawn.set(card, addCard(section, card));
      const { chart, figure } = drawn.get(card);
      (card.bars ? fillBars : fillLines)(chart, card, data);
      chart.update();
      showFigure(figure, card, data);
    }
  }
}

export function forgetCharts() {
  for (const { chart, article } of drawn.values()) {
    chart.destroy();
    article.remove();
  }
  drawn.clear();
}

function addCard(section, card) {
  const figure = element("output");
  const canvas = element("canvas", { role: "img", ariaLabel: `Chart: ${card.title}` });
  const plot = element("div", { className: "plot" }, canvas);
  const article = element("article", {}, element("h3", {}, card.title, figure), element("p", {}, card.note), plot);
  byId(section).querySelector(".cards").append(article);

  const times = { type: "time", time: { displayFormats: { second: "HH:mm:ss", minute: "HH:mm" }, tooltipFormat: "HH:mm:ss" } };
  const options = {
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: "index", intersect: false },
    scales: {
      x: { ...(card.bars ? {} : times), grid: { display: false }, ticks: { maxRotation: 0, maxTicksLimit: card.bars ? 11 : 4 } },
      y: { beginAtZero: !card.loose, ticks: { maxTicksLimit: 6, callback: card.format } },
    },
    plugins: {
      legend: { position: "bottom", labels: { boxWidth: 14, boxHeight: card.bars ? 8 : 1 } },
      tooltip: { callbacks: { label: (item) => `${item.dataset.label}: ${card.format(item.parsed.y)}` } },
    },
  };
  const plugins = [{ id: "marks", beforeDatasetsDraw: drawMarks }];
  return { article, figure, chart: new Chart(canvas, { type: card.bars ? "bar" : "line", options, plugins }) };
}

function fillLines(chart, card, { times, series, swaps, rules, facts, now }) {
  const gap = Math.max(30_000, (3 * (times.at(-1) - times[0])) / times.length);
  const line = (label, values, color, more) => ({
    label, data: values.map((y, at) => ({ x: times[at], y })),
    borderColor: color, backgroundColor: color, borderWidth: 2, pointRadius: 0, spanGaps: gap, ...more,
  });
  const lines = Object.entries(card.lines).map(([name, label], at) => line(label, series[name], tone(TONES[at])));
  const level = card.level && facts && card.level[1](facts);
  if (level != null) {
    const since = swaps.at(-1)?.[0] ?? 0;
    const values = times.map((time) => (time >= since ? level : null));
    lines.push(line(card.level[0], values, tone("third"), { borderDash: [4, 3], borderWidth: 1.5 }));
  }
  chart.data.datasets = lines;
  chart.options.plugins.legend.display = lines.length > 1;
  const min = Math.min(times[0] ?? now, now - 30_000);
  Object.assign(chart.options.scales.x, { min, max: now });
  chart.options.scales.x.time.unit = now - min < 240_000 ? "second" : "minute";
  const rule = rules[card.signal];
  if (rule) {
    const reach = rule.drift * 1.3;
    Object.assign(chart.options.scales.y, { suggestedMax: reach, suggestedMin: rule.either_way ? -reach : 0 });
  }
  chart.marks = { rule, swaps };
}

function fillBars(chart, card, { report, facts }) {
  const reference = facts?.reference;
  chart.data.labels = reference ? card.labels(reference) : [];
  chart.data.datasets = [
    { label: "now", data: report.drift[card.bars], backgroundColor: tone("first") },
    { label: "snapshot", data: reference?.[card.bars] ?? [], backgroundColor: tone("third") },
  ];
}

function showFigure(figure, card, { report, series }) {
  const signal = report.drift.verdict.signals[card.signal];
  const value = card.signal ? signal?.value : series[Object.keys(card.lines)[0]].at(-1);
  figure.textContent = card.format(value) + (card.bars && signal ? " apart" : "");
  figure.className = signal?.level ?? "";
}

function drawMarks({ ctx, chartArea: area, scales: { x, y }, marks }) {
  if (!marks) return;
  ctx.save();
  ctx.beginPath();
  ctx.rect(area.left, area.top, area.width, area.height);
  ctx.clip();
  const { rule, swaps } = marks;
  for (const sign of rule ? [1, ...(rule.either_way ? [-1] : [])] : []) {
    for (const [name, from, to] of [["warning", rule.warning, rule.drift], ["drift", rule.drift, y.max - y.min]]) {
      const [near, far] = [from, to].map((value) => y.getPixelForValue(sign * value));
      Object.assign(ctx, { fillStyle: tone(name), globalAlpha: 0.13 });
      ctx.fillRect(area.left, near, area.width, far - near);
    }
  }
  Object.assign(ctx, { fillStyle: tone("faint"), globalAlpha: 1, font: "11px system-ui", textAlign: "right" });
  let labelled = -Infinity;
  for (const [time, model] of swaps) {
    const at = x.getPixelForValue(time);
    ctx.fillRect(at, area.top, 1, area.height);
    if (at - labelled > 60) ctx.fillText(`model ${model}`, at - 3, area.top + 11);
    labelled = at;
  }
  ctx.restore();
}
