// A survey's or an experiment's bars. Each is a button that leads to its people.

import { site } from "./api.js";
import { avatar, button, count, drawer, field, fill, h, keep, problem, select, sketch, text, words } from "./dom.js";

export async function chartsTab(run, body) {
  const chosen = { by: "all", trait: "", group: "" };
  const [toolbar, groups, charts] = [h("div.toolbar"), h("div"), h("div")];
  let asked = 0;

  async function load() {
    const turn = ++asked;
    const found = await run.get(`charts/${chosen.by}`, { trait: chosen.trait, group: chosen.group });
    if (turn !== asked) return true;
    keep(toolbar, found.traits, pickers);
    return keep(charts, found, () => drawn(run, found));
  }

  function choose(change) {
    Object.assign(chosen, change);
    load().catch((error) => keep(charts, error.message, () => problem(error)));
  }

  function pickers(traits) {
    const names = traits.map((it) => [it.key, words(it.name)]);
    function narrow(trait) {
      const labels = traits.find((it) => it.key === trait)?.groups ?? [];
      choose({ trait, group: labels[0] ?? "" });
      fill(groups, trait && field("Is", select(labels.map((it) => [it, it]), "", (group) => choose({ group }))));
    }
    return [
      field("Break down by", select([["all", "Nothing"], ...names], chosen.by, (by) => choose({ by }))),
      site.live && [field("Only those whose", select([["", "Everyone"], ...names], chosen.trait, narrow)), groups],
    ];
  }

  await load();
  fill(body, toolbar, charts);
  return load;
}

function drawn(run, { charts, people, size, caveat, omitted, fewest }) {
  const panels = charts.flatMap((it) => it.panels);
  const notes = [
    `${count(size, "person", "people")}. Lines show 95% ranges. Press a bar to meet its people.`,
    panels.some((it) => it.bars.some((bar) => bar.mark)) && "▲ and ▼ mark a group that differs from the other people here by more than chance, going by real answers.",
    panels.some((it) => it.bars.some((bar) => bar.lean)) && "A lean is a large gap from the other people here, in this simulation. Real people may not differ.",
    panels.some((it) => it.label && it.size < fewest) && `Groups of under ${fewest} are too small to test.`,
    omitted && `${count(omitted, "smaller group")} not shown.`,
  ];
  return [
    h("p.notice", caveat),
    h("p.quiet", notes.filter(Boolean).join(" ")),
    !charts.length && h("p.empty", "There are no answers yet."),
    charts.map((chart) =>
      h(
        "section.card",
        text("h2", chart.title),
        chart.finding && text("p.finding", chart.finding),
        h("div.panels", chart.panels.map((it) => panel(it, chart, (bar) => meet(run, chart, it, bar, people)))),
      ),
    ),
  ];
}

function panel({ label, size, bars, finding, written }, { scale: [least, most] }, open) {
  const at = (value) => 100 * Math.min(Math.max(((value ?? least) - least) / (most - least), 0), 1);
  const span = (from, to) => ({ left: `${Math.min(at(from), at(to))}%`, width: `${Math.abs(at(to) - at(from))}%` });
  const bar = (it) =>
    h(
      "button.bar",
      { type: "button", onclick: () => open(it) },
      h("span", text("span", it.label), it.lean && h("small.quiet", h("br"), it.lean > 0 ? "leans higher" : "leans lower")),
      h("span.track", h("span.fill", { style: span(0, it.span[0]) }), h("span.range", { style: span(it.span[1], it.span[2] ?? most) })),
      h("b", it.text, it.mark && h("span", { role: "img", "aria-label": it.mark > 0 ? "higher" : "lower" }, it.mark > 0 ? " ▲" : " ▼")),
    );
  return h(
    "div.panel",
    label && h("h3", { dir: "auto" }, label, " ", h("small", count(size, "answer"))),
    finding && text("p.finding", finding),
    bars.map(bar),
    written && button(`Read ${count(written.count, "answer")}`, () => open(written)),
  );
}

function meet(run, chart, { label }, bar, people) {
  const voice = ([key, answer, quote]) =>
    h(
      "li.line.speech",
      avatar(people[key].name),
      h(
        "div",
        h("div.by", h("a", { href: run.link("people", key), dir: "auto" }, people[key].name)),
        text("p.lead", sketch(people[key].traits)),
        text("p.prose", answer),
        quote && text("blockquote", quote),
      ),
    );
  const some = bar.voices.length < bar.count ? `The first ${bar.voices.length} of ` : "";
  const nobody = "Nobody gave this answer. The bar adds up the chance that each person would.";
  drawer([bar.label || "Answers", label].filter(Boolean).join(" · "), [
    text("p", chart.title),
    h("p.quiet", bar.count ? `${some}${count(bar.count, "person", "people")}.` : nobody),
    h("ul.lines", bar.voices.map(voice)),
  ]);
}
