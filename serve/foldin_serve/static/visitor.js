// Rating as a new user: each click goes to the ratings topic, and comes back through the log.

import { ask, byId, element, short } from "./page.js";

const SHOWN = 8;
const PATIENCE_MILLISECONDS = 10_000;
const user = (sessionStorage.user ??= `visitor-${Math.random().toString(36).slice(2, 10)}`);
const rated = new Map(JSON.parse(sessionStorage.rated ?? "[]"));
let popular, choices, first = 0, listed, clicks = 0;

export async function showVisitor(facts) {
  if (popular || !facts) return;
  popular = await ask("items/popular?n=200").then((reply) => reply.items, () => null);
  if (!popular) return;
  const { levels } = facts.reference;
  const steps = [1, 2, 3, 4, 5].map((step) => levels[Math.ceil((step * levels.length) / 5) - 1]);
  choices = [...new Set(steps)];
  byId("visitor").textContent = user;
  byId("try").hidden = false;
  byId("others").onclick = () => {
    first = first + SHOWN < popular.length ? first + SHOWN : 0;
    showChoices();
  };
  byId("again").onclick = () => send([...rated.keys()].map((item) => ({ item, op: "delete" })));
  showChoices();
  showList(await recommendations());
}

const recommendations = () => ask(`users/${encodeURIComponent(user)}/recommendations`);
const name = ({ item, title }) => title ?? item;

function showChoices() {
  const row = (entry) => {
    const buttons = choices.map((rating) => element("button", {
      ariaPressed: rated.get(entry.item) === rating,
      ariaLabel: `Rate ${name(entry)} ${rating}`,
      onclick: () => send([{ item: entry.item, rating }]),
    }, short(rating)));
    return element("li", {}, element("span", {}, name(entry)), element("div", {}, ...buttons));
  };
  byId("to-rate").replaceChildren(...popular.slice(first, first + SHOWN).map(row));
}

async function send(events) {
  events = events.filter(({ item, rating }) => rated.get(item) !== rating);
  if (!events.length) return;
  const [started, click, before] = [performance.now(), ++clicks, JSON.stringify(listed)];
  byId("progress").textContent = "Sending…";
  try {
    const body = JSON.stringify(events.map((event) => ({ user, ...event })));
    await ask("ratings", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    for (const { item, rating, op } of events) op ? rated.delete(item) : rated.set(item, rating);
    sessionStorage.rated = JSON.stringify([...rated]);
    showChoices();
    while (click === clicks) {
      const [reply, waited] = [await recommendations(), performance.now() - started];
      if (reply.ratings === rated.size && JSON.stringify(reply) !== before) {
        return showList(reply, ` It came back in ${Math.round(waited)} ms.`);
      }
      if (waited > PATIENCE_MILLISECONDS) throw new Error("Kafka has it, but it has not come back: is foldin stream running?");
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
  } catch (error) {
    byId("progress").textContent = error.message;
  }
}

function showList(reply, more = "") {
  const isNew = (entry) => listed && !listed.items.some(({ item }) => item === entry.item);
  const rows = reply.items.map((entry) => element("li", { className: isNew(entry) ? "new" : "" }, name(entry)));
  byId("recommended").replaceChildren(...rows);
  const basis = reply.fallback ? "For the average user." : `From your ${reply.ratings} rating${reply.ratings === 1 ? "" : "s"}.`;
  byId("progress").textContent = basis + more;
  listed = reply;
}
