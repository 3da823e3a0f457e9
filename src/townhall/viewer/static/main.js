// Show the page that the address names.

import { get, site } from "./api.js";
import { comparePage } from "./compare.js";
import { fill, h, problem } from "./dom.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import { startPage } from "./start.js";

const PAGES = { runs: runsPage, run: runPage, new: startPage, compare: comparePage };
const main = document.querySelector("main");
let visit = null;

async function show() {
  if (location.hash.startsWith("#token=")) return location.reload();
  const isFirst = !visit;
  visit?.abort();
  visit = new AbortController();
  const { signal } = visit;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.getElementById("lost").hidden = true;
  const [name, ...parts] = location.hash.split("/").slice(1);
  let page;
  document.body.classList.add("busy-page");
  try {
    if (!("live" in site)) Object.assign(site, await get("site"));
    document.getElementById("new").hidden = !site.live;
    if (!name && site.only) page = await runPage(signal, site.only);
    else page = await (Object.hasOwn(PAGES, name) ? PAGES[name] : runsPage)(signal, ...parts);
  } catch (error) {
    page = [h("h1", "This cannot be shown"), problem(error)];
  }
  if (signal.aborted) return;
  document.body.classList.remove("busy-page");
  const wasOnTab = document.activeElement.closest(".tabs");
  fill(main, page);
  document.title = `${main.querySelector("h1")?.textContent} · Townhall`;
  scrollTo(0, 0);
  /** @type {HTMLElement} */
  const currentTab = wasOnTab && main.querySelector("[aria-current=page]");
  if (!isFirst) (currentTab || main).focus({ preventScroll: true });
}

addEventListener("hashchange", show);
show();
