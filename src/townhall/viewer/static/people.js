// Everyone in a run, and one of them as they were at a moment.

/** @import { Run } from "./api.js" */
import { site } from "./api.js";
import { avatar, count, field, fill, form, h, keep, number, problem, sketch, text, traits } from "./dom.js";
import { lineItem } from "./line.js";

const MOST_SHOWN = 120;
const KINDS = {
  insight: "Reflections",
  lesson: "Lessons",
  skill: "Skills",
  fact: "Facts",
  episode: "Episodes",
};

/** @param {Run} run */
export async function peopleTab(run, body, key, place) {
  if (key) return personTab(run, body, key, place);
  const [list, size] = [h("ul.cast"), h("p.quiet", { role: "status" })];
  const search = h("input", { type: "search", oninput: draw });
  let all;
  function draw() {
    const sought = search.value.trim().toLowerCase();
    const matching = all.people.filter((person) =>
      `${person.name} ${sketch(person.traits)}`.toLowerCase().includes(sought),
    );
    const among =
      all.size > all.people.length
        ? ` among the first ${number(all.people.length)} of ${number(all.size)}`
        : "";
    fill(
      size,
      `${count(matching.length, "person", "people")}${among}.`,
      matching.length > MOST_SHOWN && ` The first ${MOST_SHOWN} are shown.`,
    );
    const card = (person) =>
      h(
        "li",
        h(
          "a.card",
          { href: run.link("people", person.key) },
          avatar(person.name),
          h("div", text("b", person.name), text("small", sketch(person.traits))),
        ),
      );
    return keep(list, matching.slice(0, MOST_SHOWN), (some) => some.map(card));
  }
  async function load() {
    all = await run.get("people");
    return draw();
  }
  await load();
  fill(body, h("div.toolbar", field("Find by name or trait", search)), size, list);
  return load;
}

/**
 * `from` is a place in the run, or `t` and a time.
 * @param {Run} run
 */
async function personTab(run, body, key, from) {
  const [who, mind, talk] = [h("div"), h("div"), h("div")];
  const label = h("b");
  const slider = h("input", { type: "range", min: 0, oninput: draw, onchange: listen });
  let person = await run.get(`people/${key}`);
  const moment = () => person.moments[slider.value] ?? { at: "", label: "the end", place: Infinity };

  function draw() {
    const { place, label: when, time = Infinity } = moment();
    const held = (all) => all.filter((entry) => entry.from < place && !(entry.until < place));
    slider.ariaValueText = label.textContent = when;
    const told = Object.assign({}, person.traits, ...held(person.changes).map((change) => change.traits));
    keep(who, [told, person.doings.findLast((doing) => doing.time <= time)], ([current, doing]) => [
      doing && text("p.finding", `Now: ${doing.text}`),
      traits(current),
    ]);
    const opinions = Object.fromEntries(held(person.opinions).map((opinion) => [opinion.of, opinion.text]));
    const lines = person.lines.filter((line) => line.place < place);
    const state = { plan: held(person.plans).at(-1), opinions, memories: held(person.memories), lines };
    keep(mind, state, () => thoughts(run, state));
  }

  function listen() {
    if (site.live && run.head.interviews) fill(talk, interview(run, key, person.name, moment()));
  }

  slider.max = person.moments.length;
  // A time belongs to the tick that it falls in, as on the map.
  const first = from?.startsWith("t")
    ? Math.max(
        person.moments.findLastIndex((candidate) => candidate.time <= +from.slice(1)),
        0,
      )
    : person.moments.findIndex((candidate) => candidate.place > +from);
  slider.value = first < 0 ? slider.max : first;
  draw();
  listen();
  fill(
    body,
    person.moments.length > 0 &&
      h("div.toolbar.sticky", h("label.field.grow", h("span", "As they were at ", label), slider)),
    h(
      "div.person",
      h("div", h("section.card", h("h2.named", avatar(person.name), text("span", person.name)), who), talk),
      mind,
    ),
  );
  return async () => {
    const isAtEnd = slider.value === slider.max;
    person = await run.get(`people/${key}`);
    slider.max = person.moments.length;
    if (isAtEnd) slider.value = slider.max;
    draw();
    return true;
  };
}

/** @param {Run} run */
function thoughts(run, { plan, opinions, memories, lines }) {
  const card = (title, content) => h("section.card", h("h2", title), content);
  const memory = (entry) =>
    h(
      "li",
      entry.cites.length
        ? h(
            "details",
            text("summary", entry.text),
            h(
              "ul.quiet",
              entry.cites.map((cited) => text("li", cited)),
            ),
          )
        : text("span.prose", entry.text),
    );
  const cards = [
    plan &&
      card(
        "Plan",
        h(
          "dl.traits",
          plan.stays.map(([time, place, doing]) => [
            h("dt", time),
            h("dd", text("span", doing), " ", text("small", place)),
          ]),
        ),
      ),
    Object.entries(KINDS).map(([kind, title]) => {
      const ofKind = memories.filter((entry) => entry.kind === kind).reverse();
      const rest =
        ofKind.length > MOST_SHOWN && h("p.quiet", `And ${number(ofKind.length - MOST_SHOWN)} earlier.`);
      return (
        ofKind.length > 0 &&
        card(title, [h("ul.recollections", ofKind.slice(0, MOST_SHOWN).map(memory)), rest])
      );
    }),
    Object.keys(opinions).length > 0 && card("Opinions", traits(opinions)),
    lines.length > 0 &&
      card(
        "In their words",
        h(
          "ol.lines",
          lines.map((line) => lineItem(run, line)),
        ),
      ),
  ].flat();
  return cards.some(Boolean) ? cards : h("p.empty", "Nothing has happened to them yet.");
}

/** @param {Run} run */
function interview(run, key, name, { at, label }) {
  const said = h("div", { "aria-live": "polite" });
  const typed = h("input", { required: true, dir: "auto" });
  const draw = ({ exchanges }) =>
    void fill(
      said,
      exchanges.map(([asked, answer]) => [text("p.asked", asked), text("blockquote", answer)]),
    );
  async function send() {
    draw(await run.post("interview", { person: key, at, text: typed.value }));
    typed.value = "";
  }
  run.get(`interviews/${key}`, { at }).then(draw, (error) => fill(said, problem(error)));
  const hint = `They answer as they were at ${label}, and the run is left as it is.`;
  return h(
    "section.card",
    h("h2", "Interview"),
    said,
    form("", send, field(`Ask ${name}`, typed, hint), h("button.primary", "Ask")),
  );
}
