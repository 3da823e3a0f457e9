// Two runs side by side, from where they part.

import { runAt } from "./api.js";
import { button, count, h, text } from "./dom.js";
import { lineItem } from "./line.js";
import { badge, facts, lineage } from "./runs.js";
import { findings } from "./summary.js";
import { linesOf } from "./transcript.js";

const AT_ONCE = 50;
const MOST_SKIPPED = 5000;

export async function comparePage(signal, ...keys) {
  const runs = [];
  for (const key of keys.slice(0, 2)) {
    const run = runAt(key);
    const [head, summary, cost] = await Promise.all(["head", "summary", "cost"].map((page) => run.get(page)));
    runs.push({ ...run, signal, head, summary, cost });
  }
  const card = ({ head, summary, cost, link }) =>
    h(
      "section.card",
      h("h2", h("a", { href: link(), dir: "auto" }, head.name), " ", badge(head)),
      h("p.quiet", `${facts(head)} · ${cost.brief}`),
      lineage(head),
      findings(summary.findings),
    );
  return [h("h1", "Side by side"), h("div.sides", runs.map(card)), measures(runs), await transcripts(runs)];
}

function measures(runs) {
  const names = [...new Set(runs.flatMap((run) => Object.keys(run.summary.measures)))];
  function row(name) {
    const values = runs.map((run) => run.summary.measures[name] ?? "–");
    return h(
      "tr",
      { class: values[0] !== values[1] && "differs" },
      h("th", { scope: "row", dir: "auto" }, name),
      values.map((value) => h("td", value)),
    );
  }
  return h(
    "section.card",
    h("h2", "Figures"),
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          h("th", "Measure"),
          runs.map((run) => text("th", run.head.name)),
        ),
      ),
      h("tbody", names.map(row)),
    ),
    h(
      "p.quiet",
      "One pair of runs cannot tell an effect from chance. townhall fork --seeds 5 gives it a range.",
    ),
  );
}

async function transcripts(runs) {
  const readers = runs.map((run) => linesOf(run));
  const take = () => Promise.all(readers.map(async (reader) => (await reader.next()).value));
  const gist = (line) => JSON.stringify([line?.who, line?.text]);
  let [pair, same] = [await take(), 0];
  for (; pair[0] && gist(pair[0]) === gist(pair[1]) && same < MOST_SKIPPED; same++) pair = await take();

  const lists = runs.map(() => h("ol.lines"));
  const more = button("Later lines", goOn);
  async function goOn() {
    for (let row = 0; row < AT_ONCE && pair.some(Boolean); row++, pair = await take()) {
      pair.forEach((line, side) => line && lists[side].append(lineItem(runs[side], line)));
    }
    more.hidden = !pair.some(Boolean);
  }
  const shared = pair.some(Boolean)
    ? `They begin with the same ${count(same, "line")}. Then:`
    : "They are the same throughout.";
  await goOn();
  const sides = lists.map((list, side) => h("div", text("h3", runs[side].head.name), list));
  return h(
    "section.card",
    h("h2", "Transcripts"),
    h("p.quiet", same ? shared : "They differ from the start."),
    h("div.sides", sides),
    more,
  );
}
