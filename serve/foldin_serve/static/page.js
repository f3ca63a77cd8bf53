// Putting things on the page. Text is only ever set as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function fillTable(id, headings, rows, otherwise) {
  const row = (tag) => (cells) => element("tr", {}, ...cells.map((text) => element(tag, {}, text)));
  const filled = [row("th")(headings), ...rows.map(row("td"))];
  byId(id).replaceChildren(...(rows.length ? filled : [row("td")([otherwise])]));
}

const formatted = (options) => {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? "–" : format(value));
};
export const whole = formatted({ maximumFractionDigits: 0 });
export const short = formatted({ notation: "compact", maximumSignificantDigits: 3 });
export const points = formatted({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
export const percent = formatted({ style: "percent", maximumFractionDigits: 1 });

export function duration(seconds) {
  if (seconds == null) return "–";
  const units = [["days", 86400, 2], ["h", 3600, 2], ["min", 60, 2], ["s", 1, 1]];
  const [unit, size] = units.find(([, size, from]) => seconds >= size * from) ?? ["ms", 0.001];
  return `${size > 1 ? whole(seconds / size) : short(seconds / size)} ${unit}`;
}

export async function ask(path, options) {
  const reply = await fetch(new URL(path, location.origin + location.pathname), options);
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.detail);
  return body;
}
