// Keeps the dashboard and the page of a live run up to date. It patches the page instead of replacing it,
// so that scroll positions, focus, selected text and opened steps stay as they are.

const SHORTEST_PAUSE_MS = 500;
const LONGEST_IDLE_PAUSE_MS = 3000;
const TIMEOUT_MS = 30000;

const live = document.getElementById("live");
const trouble = document.getElementById("live-trouble");

function patch(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
  } else if (!shown.isEqualNode(fresh)) {
    patchAttributes(shown, fresh);
    patchChildren(shown, fresh);
  }
}

function patchAttributes(shown, fresh) {
  // What is open is the reader's choice, except that a step opens at the moment when it fails.
  const justFailed = fresh.classList.contains("failed") && !shown.classList.contains("failed");
  if (justFailed && fresh.open) shown.open = true;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
}

function patchChildren(shown, fresh) {
  // A child's counterpart has the same id or, without one, is the next child of the same kind.
  const kindOf = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const unused = new Map();
  for (const child of shown.childNodes) {
    if (!unused.has(kindOf(child))) unused.set(kindOf(child), []);
    unused.get(kindOf(child)).push(child);
  }
  const wanted = [...fresh.childNodes].map((child) => {
    const counterpart = unused.get(kindOf(child))?.shift();
    if (counterpart) patch(counterpart, child);
    return counterpart ?? child;
  });
  for (const child of [...unused.values()].flat()) child.remove();
  // Moving an element resets what is scrolled inside it, so only misplaced ones move, and text moves around them.
  let next = shown.firstElementChild;
  for (const child of wanted.filter((node) => node.nodeType === Node.ELEMENT_NODE)) {
    if (child === next) next = next.nextElementSibling;
    else shown.insertBefore(child, next);
  }
  let following = null;
  for (const child of wanted.reverse()) {
    const isPlaced = child.parentNode === shown && child.nextSibling === following;
    if (child.nodeType !== Node.ELEMENT_NODE && !isPlaced) shown.insertBefore(child, following);
    following = child;
  }
}

function report(message) {
  if (trouble.textContent !== message) trouble.textContent = message;
  trouble.hidden = !message;
}

// Returns false if asking again is pointless.
async function refresh() {
  const response = await fetch(live.dataset.source, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.redirected || response.status === 404) {
    report(response.redirected ? "You are signed out. Reload the page to keep it up to date." : "This run is gone.");
    return false;
  }
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
  const focused = document.activeElement;
  patch(live, fresh);
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  report("");
  return true;
}

async function follow() {
  const since = performance.now();
  let cost = 0;
  while (live.dataset.source) {
    // Short runs end promptly on screen; long or large ones do not keep the server busy.
    const shortest = Number(live.dataset.pauseMs ?? SHORTEST_PAUSE_MS);
    const idle = Math.min(shortest + (performance.now() - since) / 30, LONGEST_IDLE_PAUSE_MS);
    await new Promise((resolve) => setTimeout(resolve, Math.max(idle, Math.min(4 * cost, TIMEOUT_MS))));
    if (document.hidden) continue;
    const started = performance.now();
    try {
      if (!(await refresh())) return;
    } catch {
      report("The server does not answer, so this page may be out of date. Trying again.");
    }
    cost = performance.now() - started;
  }
}

function openLinkedStep() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

addEventListener("hashchange", openLinkedStep);
openLinkedStep();
follow();
