// What a run found, its files, and its report.

/** @import { Run } from "./api.js" */
import { button, fill, h, keep, problem, text } from "./dom.js";

/** @param {Run} run */
async function address(run, name, type) {
  const { text: content } = await run.get(`files/${name}`);
  const url = URL.createObjectURL(new Blob([content], { type }));
  run.signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  return url;
}

export const findings = (pairs) =>
  h(
    "dl.findings",
    pairs.map(([subject, finding]) => [text("dt", subject), text("dd.prose", finding)]),
  );

/** @param {Run} run */
export async function summaryTab(run, body) {
  const outcome = h("div");
  const save = (name) =>
    address(run, name, "application/octet-stream").then(
      (href) => h("a", { href, download: name }).click(),
      (error) => fill(outcome, problem(error)),
    );
  const listed = (title, items) =>
    items.length > 0 &&
    h(
      "section.card",
      h("h2", title),
      h(
        "ul",
        items.map((item) => text("li", item)),
      ),
    );
  const draw = ([summary, cost]) => [
    h("p.notice", summary.caveat),
    h("section.card", h("h2", "Findings"), findings(summary.findings)),
    listed("Interventions", summary.interventions),
    listed("Missing", summary.missing),
    h(
      "section.card",
      h("h2", "Files"),
      h(
        "div.buttons",
        ["report.html", ...summary.files].map((name) => button(name, () => save(name))),
      ),
      outcome,
    ),
    h("p.quiet", `In all: ${cost.whole}.`),
  ];
  const load = async () => keep(body, await Promise.all([run.get("summary"), run.get("cost")]), draw);
  await load();
  return load;
}

/** @param {Run} run */
export async function reportTab(run, body) {
  const src = await address(run, "report.html", "text/html");
  fill(body, h("iframe", { src, sandbox: "", title: "The report" }));
  return async () => true;
}
