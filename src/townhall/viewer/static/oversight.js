// Stopping, continuing, answering, rating and forking.

/** @import { Run } from "./api.js" */
import { runAt } from "./api.js";
import { button, childrenOf, drawer, field, form, h, text, tick, tickedValues } from "./dom.js";

const submit = (label, value, spec = "") => h(`button${spec}`, { value }, label);

/**
 * Return the fields for the limits of a run, and a function that reads them.
 * @returns {[HTMLElement, () => {budget: string, max_calls: string}]}
 */
export function limits() {
  const budget = h("input", { type: "number", min: 0, step: "any" });
  const calls = h("input", { type: "number", min: 0, step: 1 });
  const read = () => ({ budget: budget.value || null, max_calls: calls.value || null });
  return [h("div.pair", field("Spend at most (US$)", budget), field("Calls at most", calls)), read];
}

export const estimate = (forecast) =>
  h(
    "p.notice.marked.estimate",
    h("strong", `With ${forecast.model}: ${forecast.estimate}.`),
    ` The model is told: ${forecast.told.join(", ") || "nothing about the people"}.`,
  );

/** Show a run that has just been started or continued. */
export function go({ key }) {
  const link = runAt(key).link();
  if (location.hash === link) dispatchEvent(new Event("hashchange"));
  else location.hash = link;
}

/** @param {Run} run */
export function controls(run) {
  const { running, stopping, state, repeatable } = run.head;
  if (running) return !stopping && form("", async () => void (await run.post("stop")), submit("Stop"));
  return (
    state === "stopped" &&
    repeatable &&
    button("Continue…", () => drawer("Continue this run", continuing(run)), { class: "primary" })
  );
}

/** @param {Run} run */
async function continuing(run) {
  const [fields, read] = limits();
  const left = await run.post("continue", { estimate: true });
  const send = () => run.post("continue", read()).then(go);
  return form(
    "",
    send,
    h("p", "Finished work is kept, and is not paid for again."),
    estimate(left),
    fields,
    submit("Continue", "", ".primary"),
  );
}

// Milliseconds. Longer than a double click, and long enough to notice that the page has changed.
const SETTLING = 1200;

/**
 * Return an element for what a run is waiting for, and a function that brings it up to date.
 * @param {Run} run
 * @returns {[HTMLElement, (waiting: {id: string}[]) => void]}
 */
export function questions(run) {
  const list = h("div");
  let settling = null;
  const enable = () =>
    list.querySelectorAll("fieldset").forEach((fields) => (fields.disabled = "sent" in fields.dataset));
  function update(waiting) {
    // A form stays as it is while others come and go, for someone may be typing in it.
    const cards = childrenOf(list);
    const gone = cards.filter((card) => !waiting.some(({ id }) => id === card.dataset.id));
    const added = waiting.filter(({ id }) => !cards.some((card) => id === card.dataset.id));
    gone.forEach((card) => card.remove());
    list.append(...added.map((asked) => question(run, asked)));
    // Another call may now lie under the pointer, so a press that was meant for the last must miss.
    if (gone.length) {
      clearTimeout(settling);
      settling = setTimeout(() => {
        settling = null;
        enable();
      }, SETTLING);
    }
    if (settling) list.querySelectorAll("fieldset").forEach((fields) => (fields.disabled = true));
  }
  return [list, update];
}

/** @param {Run} run */
function question(run, asked) {
  const [title, fields] =
    asked.form === "approval"
      ? [`May it call ${asked.tool}?`, approval]
      : [`A question for ${asked.who}`, reply];
  const wording =
    asked.form === "approval" ? h("p.prose", { dir: "ltr" }, asked.text) : text("p.prose", asked.text);
  return h("section.asking", { "data-id": asked.id }, h("h2", title), wording, fields(run, asked));
}

/** @param {Run} run */
function reply(run, { id, options }) {
  const answer = async (words) => void (await run.post("answer", { id, answer: words }));
  if (options.length)
    return form(
      "",
      answer,
      h(
        "div.buttons",
        options.map((option) => submit(option, option)),
      ),
    );
  const typed = h("textarea", { rows: 2 });
  return form(
    "",
    () => answer(typed.value),
    field("Your answer", typed, "Leave it empty to pass, or write exit to end the conversation."),
    submit("Send", "", ".primary"),
  );
}

/** @param {Run} run */
function approval(run, { id, arguments_text: shown, repeats }) {
  const edited = h(
    "textarea.code",
    { rows: Math.min(shown.split("\n").length, 12), spellcheck: "false" },
    shown,
  );
  const reason = h("input");
  // Enter in the field of reasons presses the first button, so that must not be Approve.
  const buttons = h(
    "fieldset.buttons",
    { "aria-label": "Your decision" },
    submit("Refuse", "refuse"),
    submit("Approve", "approve", ".primary"),
  );
  async function send(choice) {
    if (choice === "approve")
      await run.post("approve", { id, arguments: edited.value === shown ? null : edited.value });
    else await run.post("refuse", { id, reason: reason.value });
    buttons.dataset.sent = "";
    buttons.disabled = true;
    return h("p.quiet", choice === "approve" ? "Approved." : "Refused.");
  }
  const change = h(
    "details",
    h("summary", "Change the arguments"),
    field("As JSON", edited, "The call is made with exactly these."),
  );
  return form("", send, !repeats && [change, field("If you refuse, why?", reason)], buttons);
}

/**
 * `where` is a line with its `place` and `text`, or a time `at`.
 * @param {Run} run
 */
export function fork(run, where) {
  const say = where.text && h("textarea", { rows: 5, dir: "auto" }, where.text);
  const announce = h("textarea", { rows: 2, dir: "auto" });
  const [fields, read] = limits();
  function send(choice) {
    const words = say && say.value !== where.text ? say.value : "";
    const change = { place: where.place, at: where.at, say: words, announce: announce.value, ...read() };
    return run
      .post("fork", { ...change, estimate: choice === "estimate" })
      .then(choice === "estimate" ? estimate : go);
  }
  const content = form(
    "",
    send,
    h(
      "p",
      "A new run takes another course from here. This one stays as it is, and the shared past costs nothing.",
    ),
    say && field(`What ${where.who} says`, say),
    field("Announce to everyone", announce, "Optional."),
    fields,
    h("div.buttons", submit("Estimate", "estimate"), submit("Fork", "", ".primary")),
  );
  drawer(where.at ? `Fork at ${where.at}` : "Fork from here", content);
}

/** @param {Run} run */
export function rate(run, line, earlier, then) {
  const stars = ["Very poor", "Poor", "Fair", "Good", "Very good"].map((label, index) =>
    tick(
      `${index + 1} ${label}`,
      h("input", {
        type: "radio",
        name: "rating",
        value: index + 1,
        required: true,
        checked: earlier?.rating === index + 1,
      }),
    ),
  );
  const feedback = h("textarea", { rows: 3 }, earlier?.feedback);
  async function send() {
    const rating = Number(tickedValues(dialog)[0]);
    const saved = await run.post("rate", { place: line.place, rating, feedback: feedback.value });
    dialog.close();
    then(saved);
  }
  const dialog = drawer(
    "Rate this reply",
    form(
      "",
      send,
      text("blockquote.prose", line.text),
      h("fieldset", h("legend", "Rating"), stars),
      field(
        "What would be better?",
        feedback,
        "Saved in ratings.jsonl, which townhall learn hindsight reads.",
      ),
      submit("Save", "", ".primary"),
    ),
  );
}
