// The map of a town, with its residents on it.

import { h, hue, keep, scrolling, svg, text } from "./dom.js";

const MARGIN = { x: 80, top: 90, bottom: 85 };
const ROOM = 128;
const MOST_NAMED = 40;

/** Keep the study's own layout, but leave each place room to be seen. */
function layOut(places) {
  const width = Math.max(760, 205 * Math.sqrt(places.length));
  const height = 0.66 * width;
  const stretched = (axis, least, most) => {
    const values = places.map((place) => place.at[axis]);
    const [low, span] = [Math.min(...values), Math.max(...values) - Math.min(...values)];
    return values.map((value) => least + (most - least) * (span ? (value - low) / span : 0.5));
  };
  const limits = [
    [MARGIN.x, width - MARGIN.x],
    [MARGIN.top, height - MARGIN.bottom],
  ];
  const [xs, ys] = limits.map((range, axis) => stretched(axis, ...range));
  const spots = xs.map((x, index) => [x + Math.cos(index), ys[index] + Math.sin(index)]);
  for (let round = 0; round < (places.length > 200 ? 3 : 80); round++) {
    for (const one of spots) {
      for (const other of spots) {
        const far = Math.hypot(one[0] - other[0], one[1] - other[1]);
        if (far && far < ROOM)
          for (const axis of [0, 1]) one[axis] += ((one[axis] - other[axis]) * (ROOM - far)) / far / 3;
      }
      limits.forEach(([least, most], axis) => (one[axis] = Math.min(Math.max(one[axis], least), most)));
    }
  }
  return { spots, width, height };
}

const apart = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);

/** Join each place to the nearest of those that are joined already. */
function lanes(spots) {
  const waiting = spots.slice(1).map((spot) => ({ spot, from: spots[0] }));
  const paths = [];
  while (waiting.length) {
    const { spot, from } = waiting.sort((a, b) => apart(b.spot, b.from) - apart(a.spot, a.from)).pop();
    const bend = [
      (spot[0] + from[0]) / 2 + (spot[1] - from[1]) / 7,
      (spot[1] + from[1]) / 2 - (spot[0] - from[0]) / 7,
    ];
    paths.push(svg("path.lane", { d: `M${from}Q${bend} ${spot}`, transform: "translate(0 12)" }));
    for (const other of waiting)
      if (apart(other.spot, spot) < apart(other.spot, other.from)) other.from = spot;
  }
  return paths;
}

const tree = (x, y, size = 1) =>
  svg(
    "g",
    { transform: `translate(${x} ${y}) scale(${size})` },
    svg("rect.trunk", { x: -2, y: -8, width: 4, height: 10 }),
    svg("circle.leaves", { cy: -16, r: 11 }),
    svg("circle.leaves.lit", { cx: -3, cy: -19, r: 6 }),
  );

function woods(spots, width, height) {
  const all = Array.from({ length: width / 12 }, (_, index) => [
    ((index * 0.7549) % 1) * width,
    25 + ((index * 0.5698) % 1) * (height - 25),
  ]);
  return all
    .filter((point) => spots.every((spot) => apart(point, spot) > 85))
    .map((point, index) => tree(...point, 0.8 + (index % 3) / 6));
}

function building(place) {
  const rect = (name, x, y, width, height) => svg(`rect.${name}`, { x, y, width, height, rx: 1.5 });
  if (/pond|lake|river|beach|harbou?r|pool|pier/i.test(place.name)) {
    return [
      svg("ellipse.water", { cy: -16, rx: 46, ry: 23 }),
      svg("path.ripple", { d: "M-24-20q5-4 10 0t10 0M4-10q5-4 10 0t10 0" }),
    ];
  }
  if (/park|garden|green|square|field|wood|common/i.test(place.name) && !place.building) {
    return [
      svg("ellipse.lawn", { cy: -10, rx: 48, ry: 22 }),
      tree(-22, -10, 1.1),
      tree(20, -14, 1.2),
      rect("trunk", -8, -6, 18, 4),
    ];
  }
  if (!place.public) {
    return [
      rect("wall", -19, -24, 38, 26),
      svg("path.roof", { d: "M-24-23 0-43 24-23z" }),
      rect("door", -11, -14, 9, 16),
      rect("window", 4, -17, 9, 8),
    ];
  }
  const awning = [-30, -10, 10].map((x) => rect("wall", x + 5, -27, 9, 8));
  return [
    rect("wall", -30, -38, 60, 40),
    svg("path.roof", { d: "M-35-37-26-52H26L35-37z" }),
    rect("roof", -32, -27, 64, 8),
    awning,
    rect("door", -6, -16, 12, 18),
    rect("window", -24, -15, 13, 10),
    rect("window", 11, -15, 13, 10),
  ];
}

export function pressable(label, press) {
  const onkeydown = (event) => {
    if (!["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    press();
  };
  return { role: "button", tabindex: 0, "aria-label": label, onclick: press, onkeydown };
}

/** Put what is being said over whoever says it. */
export function bubbles(element, lines, spots, width, height) {
  const shown = lines.filter((line) => spots[line.by]).slice(0, 3);
  keep(
    element,
    shown.map((line) => [line.text, spots[line.by].map(Math.round)]),
    (all) =>
      all.map(([words, [x, y]]) => {
        const style = { "--x": `${(100 * x) / width}%`, "--y": `${(100 * y) / height}%` };
        return h("div.bubble", { style, class: y < 0.68 * height && "below" }, text("span", words));
      }),
  );
}

export function townMap(world, visit) {
  const { spots, width, height } = layOut(world.places);
  const places = world.places.map((place, index) =>
    svg(
      "g.place",
      { transform: `translate(${spots[index]})`, style: { "--hue": hue(place.name) } },
      building(place),
      svg("text", { y: place.public ? -58 : -49, class: !place.public && "home" }, place.name),
    ),
  );
  const figures = world.people.map(({ name }, index) =>
    svg(
      "g.resident",
      { ...pressable(name, () => visit(index)), style: { "--hue": hue(name) } },
      svg("title"),
      svg("circle.aura", { r: 17, cy: -1 }),
      svg("path.coat", { d: "M-9 11V6a9 8 0 0 1 18 0v5z" }),
      svg("circle.face", { cy: -7, r: 6 }),
      world.people.length <= MOST_NAMED && svg("text", { y: 25 }, name),
    ),
  );
  const [speech, whereabouts] = [h("div", { "aria-hidden": "true" }), h("dl.traits")];
  const homes = world.people.map((_, index) =>
    Math.max(
      world.places.findIndex((place) => place.lives.includes(index)),
      0,
    ),
  );
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "The town" },
    svg("rect.grass", { width, height }),
    woods(spots, width, height),
    lanes(spots),
    places,
    figures,
  );

  function show(time, speaking) {
    const crowds = spots.map(() => []);
    const states = world.moves.map((moves, who) => {
      const step = moves.findLastIndex(([left]) => left <= time);
      const [left, arrives, place, doing] = moves[step] ?? [0, 0, homes[who], "at home"];
      const way = time < arrives ? (time - left) / (arrives - left) : 1;
      if (way === 1) crowds[place].push(who);
      return { from: moves[step - 1]?.[2] ?? homes[who], place, way, doing };
    });
    const positions = states.map(({ from, place, way }, who) => {
      const [x, y] = [0, 1].map((axis) => spots[from][axis] + (spots[place][axis] - spots[from][axis]) * way);
      const [crowd, rank] = way < 1 ? [1, 0] : [crowds[place].length, crowds[place].indexOf(who)];
      const across = Math.max(3, Math.ceil(Math.sqrt(crowd)));
      const inRow = Math.min(across, crowd - rank + (rank % across));
      return [x + 50 * ((rank % across) - (inRow - 1) / 2), y + 20 + 38 * Math.floor(rank / across)];
    });
    const told = states.map(({ place, way, doing }) =>
      way < 1 ? `on the way to ${world.places[place].name}` : `${doing} (${world.places[place].name})`,
    );
    figures.forEach((figure, who) => {
      figure.style.transform = `translate(${positions[who][0]}px, ${positions[who][1]}px)`;
      figure.classList.toggle(
        "speaking",
        speaking.some((line) => line.by === who),
      );
      keep(figure.firstChild, told[who], (caption) => caption);
    });
    bubbles(speech, speaking, positions, width, height);
    keep(whereabouts, told, (all) =>
      all.map((activity, who) => [text("dt", world.people[who].name), text("dd", activity)]),
    );
  }

  const scene = scrolling("The map", h("div.scene.wide", drawing, speech));
  return { element: [scene, h("details.card", h("summary", "What everyone is doing"), whereabouts)], show };
}
