// What led to a line.

import { count, drawer, h, percent, text } from "./dom.js";

export const why = (run, place) => drawer("Why?", run.get(`why/${place}`).then(explain));

function explain({ line, calls, more, recalled, counted }) {
  const asked = calls.filter((request) => !request.embeds);
  const none = "No call to a model led to this. It came from the study, a person, a program or a fork.";
  return [
    h("blockquote.opening", line.who && text("b", line.who), text("p.prose", line.text)),
    counted.length > 0 && [h("h3", "Probabilities that were counted"), chances(counted)],
    recalled.length > 0 && [
      h("h3", `Recalled ${count(recalled.length, "memory", "memories")}`),
      h(
        "ul.memories",
        recalled.map((memory) => h("li", h("span.badge", memory.kind), text("span.prose", memory.text))),
      ),
    ],
    calls.length ? h("h3", `${count(calls.length + more, "call")} since the line before`) : h("p", none),
    more && h("p.quiet", `The first ${more} are not shown.`),
    calls.map((request) => call(request, request === asked.at(-1))),
  ];
}

const chances = (pairs) =>
  h(
    "div.chances",
    pairs.map(([option, share]) => [
      text("span", option),
      h("span.track", h("span.fill", { style: { width: percent(share) } })),
      h("b", percent(share)),
    ]),
  );

function call({ path, form, messages, reply, probabilities, retries, seconds, usage, finish, embeds }, open) {
  const part = (name, content) => content && [h("dt", name), h("dd", text("pre", content))];
  const json = (value) => value && Object.keys(value).length > 0 && JSON.stringify(value, null, 2);
  const attempt = +path.match(/attempt (\d+)$/)?.[1];
  const facts = {
    Time: `${seconds.toFixed(2)} s`,
    Cost: usage,
    Retries: `${retries.length || "None"}${attempt > 1 ? `. It was asked again after ${count(attempt - 1, "rejected reply", "rejected replies")}` : ""}`,
    Model: embeds ? "Embeddings" : `${form.model}, at temperature ${form.temperature}`,
  };
  return h(
    "details.call",
    { open },
    text("summary", path),
    h(
      "dl.traits",
      Object.entries(facts).map(([name, value]) => [h("dt", name), h("dd", value)]),
    ),
    retries.map((retry) => h("p.notice", retry)),
    h(
      "dl.parts",
      messages.map(([role, content]) => part(role, content)),
      part("images", form.images && count(form.images, "image")),
      part("tools offered", json(form.tools)),
      part("schema of the reply", json(form.schema)),
      part("reply begun for it with", form.lead),
      part("or, where a server cannot, added to the question", form.cue),
      part(finish === "whole" ? "reply" : `reply, ${finish}`, reply),
    ),
    probabilities.length > 0 && [h("h4", "The model's own probabilities"), chances(probabilities)],
  );
}
