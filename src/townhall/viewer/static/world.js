// Play a town or a feed back. Each drawing is an element, and a function that sets it to a time.

/** @import { Run } from "./api.js" */
import { site } from "./api.js";
import { avatar, button, fill, h, keep, select, text } from "./dom.js";
import { network } from "./network.js";
import { whyButton } from "./line.js";
import { fork } from "./oversight.js";
import { townMap } from "./town.js";

const SECONDS_A_LINE = 3.5;
const MINUTES_A_SECOND = 12;
const RECENT = 8;

/** @param {Run} run */
export async function worldTab(run, body) {
  let [world, views, time, speed, frame] = [null, [], null, 1, null];
  const hasPlaces = run.head.map === "places";
  const formatTime = (moment) => world.times[Math.floor(moment) - world.start] ?? world.times.at(-1);
  const [stage, graph, talk, now] = [h("div.stage"), h("div"), h("ol.lines"), h("b.clock")];
  const slider = h("input", {
    type: "range",
    step: hasPlaces ? 1 : 0.05,
    "aria-label": "Time",
    oninput: () => seek(+slider.value),
  });
  const play = button("Play", () => (frame ? pause() : start()), { class: "primary" });
  const visit = (index) =>
    (location.hash = run.link(
      "people",
      world.people[index].key,
      time < world.end ? `t${Math.floor(time)}` : "end",
    ));

  function seek(to) {
    time = Math.min(Math.max(to, world.start), world.end);
    slider.value = String(time);
    slider.ariaValueText = now.textContent = formatTime(time);
    const past = world.lines.filter((line) => line.time <= time);
    for (const view of views)
      view.show(
        time,
        past.filter((line) => time < line.until),
      );
    const changes = world.changes
      .map(([when, words]) => ({ time: when, text: words }))
      .filter((change) => change.time <= time);
    const recent = [...changes, ...past]
      .sort((a, b) => a.time - b.time)
      .slice(-RECENT)
      .reverse();
    keep(talk, recent, (lines) =>
      lines.length ? lines.map(said) : h("li.quiet", "Nobody has spoken yet. Press Play."),
    );
  }

  function said(line) {
    if (!line.who) return text("li.notice.marked", line.text);
    const about = [formatTime(line.time), line.room, line.to && `to ${line.to}`].filter(Boolean).join(" · ");
    return h(
      "li.line.speech",
      avatar(line.who),
      h(
        "div",
        h("div.by", text("b", line.who), text("small", about), h("span.tools", whyButton(run, line))),
        text("p.prose", line.text),
      ),
    );
  }

  // The clock slows down for each line, and never passes the start of one.
  function advance(seconds) {
    const speaking = world.lines.find((line) => line.time <= time && time < line.until);
    const pace = speaking
      ? (speaking.until - speaking.time) / SECONDS_A_LINE
      : hasPlaces
        ? MINUTES_A_SECOND
        : 0.5;
    seek(Math.min(time + pace * seconds * speed, upcoming()));
  }
  const upcoming = () => world.lines.find((line) => line.time > time)?.time ?? world.end;
  const previous = () => world.lines.findLast((line) => line.time < time)?.time ?? world.start;

  function start() {
    if (time >= world.end) seek(world.start);
    let last = performance.now();
    play.textContent = "Pause";
    frame = requestAnimationFrame(function step() {
      const current = performance.now();
      advance(Math.min((current - last) / 1000, 0.2));
      last = current;
      if (time >= world.end && !run.head.running) pause();
      else frame = requestAnimationFrame(step);
    });
  }

  function pause() {
    cancelAnimationFrame(frame);
    [frame, play.textContent] = [null, "Play"];
  }

  async function load() {
    world = await run.get("world");
    [slider.min, slider.max] = [world.start, world.end];
    views = [hasPlaces && townMap(world, visit), network(world, visit, !hasPlaces)].filter(Boolean);
    fill(stage, views[0].element);
    fill(graph, views[1]?.element);
    seek(time ?? world.start);
    return true;
  }

  function forkHere() {
    pause();
    const moment = Math.max(Math.min(time - (time % world.tick), world.end - world.tick), hasPlaces ? 0 : 1);
    fork(run, { at: formatTime(moment) });
  }

  await load();
  run.signal.addEventListener("abort", pause);
  const speeds = select(
    ["1", "2", "5", "20"].map((factor) => [factor, `${factor}×`]),
    "1",
    (chosen) => (speed = +chosen),
  );
  speeds.ariaLabel = "Speed";
  const steps = [
    button("Previous line", () => seek(previous())),
    button("Next line", () => seek(upcoming())),
  ];
  const forking = site.live && run.head.repeatable && button("Fork here", forkHere);
  fill(
    body,
    h("div.toolbar.player.sticky", play, now, slider, h("div.buttons", speeds, steps, forking)),
    h(
      "div.world",
      h("div", stage, graph),
      h("section.card.talk", h("h2", hasPlaces ? "Overheard" : "Latest posts"), talk),
    ),
  );
  return load;
}
