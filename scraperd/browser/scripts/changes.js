// Tracks a document's changes and timers, so that readiness.py can tell when the page is ready.
//
// tab.py joins the files of this folder into one function, which runs in each frame before the page's own scripts.
// They share its scope, and Python calls what they put into `api`. This file comes first.

const api = {};
// A page may redefine these.
const { Boolean, Event, Map, Math, Node, Object, Promise, Reflect, Set, URL, WeakMap, WeakRef } = window;
const { getComputedStyle, requestIdleCallback: whenIdle, scheduler } = window;
const { setTimeout: setTimer, clearTimeout: clearTimer } = window;

[window.outerWidth, window.outerHeight] = [screen.width, screen.height]; // Hide that the tab is painted small.

let hasLoaded = false; // A late document.write leaves readyState at "loading" for ever.
addEventListener("load", () => (hasLoaded = true));

let mutations = 0;
const observer = new MutationObserver(() => mutations++);
let round = 0; // The number of actions, scrolls and clicks so far. Attributes are watched only from the first one on.
const observe = (root) =>
  observer.observe(root, { subtree: true, childList: true, characterData: true, attributes: round > 0 });
observe(document);

// Remember every shadow root, since a closed one cannot be reached later.
const shadows = new WeakMap();
const shadowRoots = [];
function noteShadow(root) {
  shadows.set(root.host, root);
  shadowRoots.push(new WeakRef(root));
  observe(root);
  return root;
}
const { attachShadow } = Element.prototype;
Element.prototype.attachShadow = function (options) {
  return noteShadow(attachShadow.call(this, options));
};

const roots = () => [document, ...shadowRoots.map((ref) => ref.deref()).filter((root) => root?.isConnected)];
const queryAll = (selector) => roots().flatMap((root) => [...root.querySelectorAll(selector)]);
const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host;

// Returns a node's children as they are displayed, with shadow trees and slotted nodes in place.
function childrenOf(node) {
  const slotted = node.localName === "slot" && node.assignedNodes?.();
  return shadows.get(node)?.childNodes ?? (slotted?.length ? slotted : node.childNodes);
}

// Track short timers, since the page may be about to change when one fires. Each belongs to the round in which its
// chain of timers began, so that a clock which was running before a click is not waited for after it.
const SHORT_TIMER_MS = 2000;
const timers = new Map();
let roundOfRunningTimer = null;
window.setTimeout = (task, ms, ...rest) => {
  if (typeof task !== "function" || ms > SHORT_TIMER_MS) return setTimer(task, ms, ...rest);
  const id = setTimer(() => {
    roundOfRunningTimer = timers.get(id);
    timers.delete(id);
    try {
      task.apply(window, rest);
    } finally {
      roundOfRunningTimer = null;
    }
  }, ms);
  timers.set(id, roundOfRunningTimer ?? round);
  return id;
};
window.clearTimeout = window.clearInterval = (id) => void (timers.delete(id), clearTimer(id));

// In a headless browser, about one page in forty never gets its idle callback, so each callback gets a timeout.
window.requestIdleCallback = (task, options) => whenIdle(task, { timeout: Math.min(options?.timeout || 100, 100) });

// The main thread is busy if a task of the lowest priority does not get to run within half a second.
const isBusy = () =>
  new Promise((resolve) => {
    scheduler.postTask(() => resolve(false), { priority: "background" });
    setTimer(() => resolve(true), 500);
  });

// Records the DOM's shape, which is its number of elements and of characters. A clock or a spinner changes the DOM
// for ever, but soon produces no new shape, so it does not keep the page from being quiet.
const shapes = new Set();
let measuredAt = -1;
let size = { elements: 0, characters: 0 };
function measure() {
  if (measuredAt === mutations) return;
  let [elements, characters] = [0, 0];
  const unmeasured = roots();
  for (const root of unmeasured) {
    const all = root.querySelectorAll("*");
    for (let at = 0; at < all.length; at++) {
      const each = all[at];
      if (each.shadowRoot && !shadows.has(each)) unmeasured.push(noteShadow(each.shadowRoot)); // Markup declared it.
      if (each.localName === "iframe" && each.loading === "lazy") each.loading = "eager";
    }
    elements += all.length;
    characters += (root.documentElement ?? root).textContent?.length ?? 0;
  }
  shapes.add(`${elements} ${characters}`);
  [measuredAt, size] = [mutations, { elements, characters }];
}

api.getFrameState = (selector) => {
  measure();
  return {
    has_timers: [...timers.values()].includes(round),
    has_match: Boolean(selector) && matches(selector).length > 0 && (hasLoaded || document.readyState !== "loading"),
    asks_for_password: window === top && queryAll("input[type=password]").filter(isShown).length === 1,
    mutations,
    shapes: shapes.size,
    ...size,
    ...requestState(),
  };
};

api.getState = (selector) =>
  isBusy().then((busy) => ({
    ...api.getFrameState(selector),
    is_busy: busy || !(hasLoaded || document.readyState === "complete"),
  }));

api.beginRound = () => {
  if (++round === 1) roots().forEach(observe);
};

api.clearStorage = () => {
  window.name = "";
  try {
    sessionStorage.clear();
  } catch {} // A sandboxed page has no sessionStorage.
};
