// Who knows or follows whom, and the news going from one to the next.

import { field, fill, h, hue, keep, number, scrolling, select, svg, text } from "./dom.js";
import { bubbles, pressable } from "./town.js";

const [WIDTH, MARGIN] = [760, 50];
const MOST_NAMED = 60;

export function network(world, visit, isMain) {
  const size = world.people.length;
  const height = isMain || size > 12 ? 480 : 260;
  const radius = size > 200 ? 4 : size > MOST_NAMED ? 7 : 13;
  const spots = world.people.map(({ at: [x, y] }) => [
    MARGIN + x * (WIDTH - 2 * MARGIN),
    MARGIN + y * (height - 2 * MARGIN),
  ]);
  const nodes = world.people.map(({ name }, index) =>
    svg(
      "g.node",
      {
        ...(size <= MOST_NAMED ? pressable(name, () => visit(index)) : { onclick: () => visit(index) }),
        transform: `translate(${spots[index]})`,
        style: { "--hue": hue(name) },
      },
      svg("circle.aura", { r: radius + 6 }),
      svg("circle.dot", { r: radius }),
      size <= MOST_NAMED ? svg("text", { y: radius + 17 }, name) : svg("title", name),
    ),
  );
  const ties = svg("path.ties", {
    d: world.ties.map(([one, other]) => `M${spots[one]}L${spots[other]}`).join(""),
  });
  const [tellings, speech, reach] = [svg("g"), h("div", { "aria-hidden": "true" }), h("p.finding")];
  let news = world.news[0];
  let last = { time: 0, speaking: [] };

  function arrow([, teller, hearer]) {
    const [[x, y], [toX, toY]] = [spots[teller], spots[hearer]];
    const length = Math.hypot(toX - x, toY - y) - radius - 2;
    const transform = `translate(${x} ${y}) rotate(${(Math.atan2(toY - y, toX - x) * 180) / Math.PI})`;
    return svg("path.telling", { transform, d: `M0 0H${length}m-8-4.5 8 4.5-8 4.5` });
  }

  function show(time, speaking) {
    last = { time, speaking };
    const told = news?.told.filter(([when]) => when <= time) ?? [];
    const knowing = new Set([...(news?.first ?? []), ...told.map((telling) => telling[2])]);
    nodes.forEach((node, index) => {
      node.classList.toggle("knows", knowing.has(index));
      node.classList.toggle(
        "speaking",
        speaking.some((line) => line.by === index),
      );
    });
    keep(tellings, [news?.text, told.length], () => told.filter((telling) => telling[1] != null).map(arrow));
    keep(
      reach,
      knowing.size,
      (heard) =>
        news && [
          h("span.key"),
          `${number(heard)} of ${number(size)} have heard it. An arrow shows who told whom.`,
        ],
    );
    if (isMain) bubbles(speech, speaking, spots, WIDTH, height);
  }

  const choice = select(
    world.news.map((item, index) => [`${index}`, item.text]),
    "0",
    (chosen) => {
      news = world.news[chosen];
      show(last.time, last.speaking);
    },
  );
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${height}`, role: "group", "aria-label": "The network" },
    ties,
    tellings,
    nodes,
  );
  const element = h("section.card");
  fill(
    element,
    h("h2", news ? "How the news spreads" : "Who knows whom"),
    world.news.length > 1 ? field("News", choice) : news && text("blockquote", news.text),
    reach,
    scrolling("The network", h("div.scene.wide", drawing, speech)),
  );
  return { element, show };
}
