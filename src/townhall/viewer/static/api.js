// Talking to the viewer, or to the files of an export.

/**
 * @typedef {object} Site
 * @property {string} name The folder of runs.
 * @property {boolean} live Whether a server answers. An export has only files.
 * @property {string} only The key of the run, if there is just one to show.
 * @property {string} model The model that a new study starts with.
 * @property {number} megabytes The largest table that may be uploaded.
 */

/**
 * A run that is being shown. `head` is its state, and `signal` aborts when its page is left.
 * @typedef {ReturnType<typeof runAt> & {signal: AbortSignal, head: Record<string, any>}} Run
 */

const tokenMatch = location.hash.match(/^#token=([\w-]+)/);
if (tokenMatch) {
  localStorage.setItem("townhall", tokenMatch[1]);
  history.replaceState(null, "", "#/");
}

/**
 * What is being shown. It is filled in before the first page is drawn.
 * @type {Partial<Site>}
 */
export const site = {};

async function call(address, query, options = {}) {
  const token = localStorage.getItem("townhall");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const pairs = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const response = await fetch(`api/${address}?${pairs}`, { headers, ...options }).catch(() => {
    throw new Error("The viewer does not answer. Start it again, and open the address that it prints.");
  });
  const body = await response.json().catch(() => ({ error: `That cannot be had (${response.status}).` }));
  if (body.error) throw new Error(body.error);
  return body;
}

export const get = (address, query = {}) => call(`${address}.json`, query);
export const post = (address, data) => call(address, {}, { method: "POST", body: JSON.stringify(data) });

export async function upload(file) {
  if (file.size > site.megabytes * 2 ** 20) {
    throw new Error(`${file.name} is over the limit of ${site.megabytes} MB. Use a part of it.`);
  }
  return call("tables", { name: file.name }, { method: "POST", body: file });
}

/** Return `get` and `post` for one run, and `link`, which writes the addresses of its pages. */
export function runAt(key) {
  const base = `runs/${encodeURIComponent(key)}`;
  return {
    key,
    get: (page, query) => get(`${base}/${page}`, query),
    post: (verb, data = {}) => post(`${base}/${verb}`, data),
    link: (...parts) => ["#/run", key, ...parts].join("/"),
  };
}

/**
 * Call `look` repeatedly until the page is left. A slow answer is asked for less often.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} look
 */
export async function watch(signal, look) {
  const lost = document.getElementById("lost");
  for (let pause = 600; site.live;) {
    await new Promise((wake) => setTimeout(wake, pause));
    if (signal.aborted) return;
    if (document.hidden) continue;
    const started = performance.now();
    const error = await look().then(
      () => null,
      (failure) => failure,
    );
    lost.hidden = !error || signal.aborted;
    if (error) lost.textContent = error.message;
    pause = Math.max(600, 4 * (performance.now() - started));
  }
}
