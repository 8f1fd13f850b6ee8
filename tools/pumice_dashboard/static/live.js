// Keeps a page current: fetches it again and changes only what differs, so focus, typed text and scroll stay.

const main = document.querySelector("main");
const toggle = document.querySelector("#live");
const offline = document.querySelector("#offline");
const address = location.href;
const PATIENCE_MS = 15000;

const keyOf = (node) => node.getAttribute?.("data-key") ?? node.getAttribute?.("id") ?? null;
// A field that is being used is left alone. So is the text that was typed in any other, which is no attribute.
const isInUse = (node) => node === document.activeElement && node.matches("input, select, textarea");

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (isInUse(old) || old.isEqualNode(fresh)) return;
  const chosen = old.matches("select") ? old.value : null;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
  if (chosen !== null && [...old.options].some((option) => option.value === chosen)) old.value = chosen;
}

// Children are paired by their key or, without one, in order among those of their tag.
function morphChildren(old, fresh) {
  const spare = new Map();
  const identity = (node) => `${node.nodeName} ${keyOf(node)}`;
  for (const child of [...old.childNodes].reverse()) {
    if (!spare.has(identity(child))) spare.set(identity(child), []);
    spare.get(identity(child)).push(child);
  }
  const wanted = [...fresh.childNodes].map((child) => {
    const twin = spare.get(identity(child))?.pop();
    if (twin) morph(twin, child);
    return twin ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let next = old.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else old.insertBefore(child, next);
  }
}

let updatedAt = new Date();

function warn(reason) {
  const text = reason && `${reason} This page is as it was at ${updatedAt.toLocaleTimeString()}.`;
  if (offline.textContent !== text) offline.textContent = text;
  offline.hidden = !reason;
}

async function refresh() {
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.status === 401 || new URL(response.url).pathname === "/sign-in") {
    return warn("You are signed out. Reload to sign in again.");
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.querySelector("main");
  // What was known before a fault says more than the fault alone.
  if (!fresh || (response.status >= 500 && !main.querySelector("#problem"))) {
    return warn(page.querySelector("#problem, .error")?.textContent ?? `The dashboard answers ${response.status}.`);
  }
  // A fault has passed, and the page behind it is a form, which must not change under the reader's hands.
  if (response.ok && !fresh.dataset.live) return location.reload();
  const focused = document.activeElement;
  morphChildren(main, fresh);
  // A row that changes its place loses the focus.
  if (focused !== document.activeElement) (focused.isConnected ? focused : main).focus({ preventScroll: true });
  document.title = page.title;
  updatedAt = new Date();
  warn("");
}

const isLive = () => toggle.getAttribute("aria-pressed") === "true";
const isSelecting = () => !getSelection().isCollapsed && main.contains(getSelection().anchorNode);

async function keepCurrent(seconds) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (isLive() && !document.hidden && !isSelecting()) await refresh().catch(() => warn("The dashboard does not answer."));
  }
}

if (main.dataset.live && toggle) {
  toggle.hidden = false;
  toggle.addEventListener("click", () => {
    toggle.setAttribute("aria-pressed", String(!isLive()));
    toggle.textContent = isLive() ? "Live" : "Paused";
  });
  // The word on what was just done does not come back on a reload.
  const plain = new URL(address);
  if (plain.searchParams.has("done")) {
    plain.searchParams.delete("done");
    history.replaceState(null, "", plain);
  }
  keepCurrent(Number(main.dataset.live));
}
