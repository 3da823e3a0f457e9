// A transcript of any length. The page holds only a window of it, which moves as one scrolls.

/** @import { Run } from "./api.js" */
import { site } from "./api.js";
import { button, childrenOf, field, fill, h, problem } from "./dom.js";
import { lineItem } from "./line.js";

const MOST_HELD = 400;

/**
 * Yield the lines from a place on, fetching each page as it is needed.
 * @param {Run} run
 */
export async function* linesOf(run, start = 0) {
  while (start != null) {
    const page = await run.get(`lines/${start}`);
    yield* page.lines;
    start = page.next;
  }
}

/** @param {Run} run */
export async function transcriptTab(run, body, wanted) {
  const list = h("ol.lines");
  const status = h("p.quiet", { role: "status" });
  const search = h("input", { type: "search", onchange: () => inTurn(() => jump(0, search.value.trim())) });
  const slider = h("input", {
    type: "range",
    min: 0,
    max: 0,
    value: 0,
    onchange: () => inTurn(() => jump(marks[slider.value])),
  });
  const position = field("Position", slider);
  const earlier = button("Earlier lines", () => inTurn(goBack), { hidden: true });
  const later = button("Later lines", () => inTurn(goOn));
  let [marks, start, next, words, queue] = [[0], 0, 0, "", Promise.resolve()];
  const { ratings } = await run.get("ratings");
  const placeOf = (item) => +item.dataset.place;
  const markBefore = (place) =>
    Math.max(
      marks.findLastIndex((mark) => mark <= place),
      0,
    );

  function inTurn(work) {
    return (queue = queue.then(work).then(settle, (error) => void fill(status, problem(error))));
  }

  // An export has no server to search, so there every page is read.
  async function read(from) {
    const page = await run.get(`lines/${from}`, { words });
    const holds = ({ who, lead, text, parts, steps }) =>
      [who, lead, text, parts, steps?.map((step) => step.text)]
        .join(" ")
        .toLowerCase()
        .includes(words.toLowerCase());
    return site.live ? page : { ...page, lines: page.lines.filter(holds) };
  }

  function item(line) {
    const made = lineItem(run, line, ratings);
    if (words)
      made
        .querySelector(".tools")
        ?.append(button("In context", () => inTurn(() => reveal(line.place)), { class: "slight" }));
    return made;
  }

  /** Change the list without moving what is in view. */
  function steadily(anchor, change) {
    const top = anchor?.getBoundingClientRect().top;
    change();
    earlier.hidden = !start || !!words;
    if (anchor) scrollBy(0, anchor.getBoundingClientRect().top - top);
  }

  async function goOn() {
    if (next == null) return;
    const page = await read(next);
    steadily(list.lastElementChild, () => {
      list.append(...page.lines.map(item));
      while (list.children.length > MOST_HELD && !words) {
        list.firstElementChild.remove();
        start = placeOf(list.firstElementChild);
      }
    });
    next = page.next;
  }

  async function goBack() {
    if (!start || words) return;
    await loadMarks();
    const [from, lines] = [marks[markBefore(start - 1)], []];
    for await (const line of linesOf(run, from)) {
      if (line.place >= start) break;
      lines.push(line);
    }
    start = from;
    steadily(list.firstElementChild, () => list.prepend(...lines.map(item)));
    // An export has pages only from its marks on, so the list is cut at one.
    const cut = list.children[MOST_HELD] && marks[markBefore(placeOf(list.children[MOST_HELD]))];
    if (cut > start) for (next = cut; placeOf(list.lastElementChild) >= cut;) list.lastElementChild.remove();
  }

  async function jump(from, sought = "") {
    [start, next, words, search.value] = [from, from, sought, sought];
    fill(status, sought && "Searching…");
    steadily(null, () => fill(list));
    await goOn();
    if (from) list.scrollIntoView();
  }

  async function reveal(place) {
    await loadMarks();
    await jump(marks[markBefore(place)]);
    const target = childrenOf(list).find((child) => placeOf(child) >= place);
    target?.classList.add("sought");
    target?.setAttribute("tabindex", "-1");
    target?.focus({ preventScroll: true });
    target?.scrollIntoView({ block: "center" });
  }

  let marked = null;
  async function loadMarks() {
    if (marked?.stamp !== run.head.stamp) marked = { stamp: run.head.stamp, reading: run.get("marks") };
    ({ marks } = await marked.reading);
    slider.max = String(marks.length - 1);
    position.hidden = marks.length < 4;
  }

  function settle() {
    const size = list.children.length;
    later.hidden = next == null;
    if (words)
      fill(
        status,
        `${size || "No"}${next == null ? "" : " or more"} ${size === 1 ? "line has" : "lines have"} those words.`,
      );
    else fill(status, !size && next == null && "Nothing has been said yet.");
    if (document.activeElement !== slider) slider.value = String(markBefore(start));
    for (const edge of [earlier, later]) {
      near.unobserve(edge);
      near.observe(edge);
    }
  }

  const near = new IntersectionObserver(
    (entries) => {
      for (const { isIntersecting, target } of entries) {
        if (isIntersecting && target instanceof HTMLElement) target.click();
      }
    },
    { rootMargin: "1500px" },
  );
  run.signal.addEventListener("abort", () => near.disconnect());
  position.hidden = true;
  fill(body, h("div.toolbar.sticky", field("Search", search), position), status, earlier, list, later);
  await inTurn(() => (wanted ? reveal(+wanted) : goOn()));
  loadMarks().catch(() => {});

  // People who answer side by side add lines in the middle too, so all that is held is read again.
  async function refresh() {
    if (words) return;
    const held = new Map(childrenOf(list).map((child) => [placeOf(child), child]));
    const isFollowing =
      next == null && scrollY > 0 && innerHeight + scrollY > document.body.scrollHeight - 40;
    let [lines, from] = [[], start];
    while (from != null && lines.length < Math.min(held.size + 1, MOST_HELD)) {
      const page = await read(from);
      [lines, from] = [[...lines, ...page.lines], page.next];
    }
    const items = lines.map((line) => held.get(line.place) ?? item(line));
    const kept = new Set(items);
    for (const child of held.values()) if (!kept.has(child)) child.remove();
    items.forEach((child, index) => {
      if (list.children[index] !== child) list.insertBefore(child, list.children[index]);
    });
    next = from;
    if (isFollowing) scrollTo(0, document.body.scrollHeight);
    await loadMarks();
  }
  return () => inTurn(refresh).then(() => true);
}
