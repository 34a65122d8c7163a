// Runs in each page before the page's own scripts. It tracks DOM changes, timers and requests, so that readiness.py can
// tell when the page is ready. It also serializes the DOM, scrolls and clicks. Python calls the functions of `watcher`.
(() => {
  [window.outerWidth, window.outerHeight] = [screen.width, screen.height]; // Hide that the tab is painted small.
  if (window !== top) return;
  const SHORT_TIMER_MS = 2000;
  const { Boolean, Event, Math, MouseEvent, Promise, Reflect, URL, WeakRef, getComputedStyle } = window; // A page may redefine these.
  const { setTimeout: setTimer, clearTimeout: clearTimer, requestIdleCallback: whenIdle, scheduler } = window;
  const timers = new Set();
  const shapes = new Set();
  let mutations = 0;
  let measuredAt = -1;
  let elementCount = 0;
  let hasLoaded = false; // A late document.write leaves readyState at "loading" for ever.
  addEventListener("load", () => (hasLoaded = true));

  const observer = new MutationObserver(() => mutations++);
  const observe = (root) => observer.observe(root, { subtree: true, childList: true, characterData: true });
  observe(document);

  // Remember every shadow root, since a closed one cannot be reached later.
  const shadows = new WeakMap();
  const shadowRoots = [];
  const { attachShadow } = Element.prototype;
  Element.prototype.attachShadow = function (options) {
    const root = attachShadow.call(this, options);
    shadows.set(this, root);
    shadowRoots.push(new WeakRef(root));
    observe(root);
    return root;
  };

  // Track short timers, since the page may be about to change when one fires.
  window.setTimeout = (task, ms, ...rest) => {
    if (typeof task !== "function" || ms > SHORT_TIMER_MS) return setTimer(task, ms, ...rest);
    const id = setTimer(() => (timers.delete(id), task.apply(window, rest)), ms);
    timers.add(id);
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

  // Count open requests here too: on a busy machine, a request or its response can take seconds to cross the browser.
  let openFetches = 0;
  const onFetchEnd = () => openFetches--;
  const { fetch } = window;
  const fetches = [];
  window.fetch = (...args) => {
    const response = fetch(...args);
    openFetches++;
    response.then(onFetchEnd, onFetchEnd);
    const [target, options] = args;
    const record = { url: URL.parse(target?.url ?? target, document.baseURI)?.href ?? "", isRead: false };
    if (fetches.length < 1000) fetches.push(record);
    return options?.mode === "no-cors" ? response : WatchedPromise.of(response, record);
  };

  // A promise that notes whether a script waits for its value. One that only catches its failure does not.
  class WatchedPromise extends Promise {
    static [Symbol.species] = Promise;
    #record = {};
    static of(promise, record) {
      const watched = new WatchedPromise((resolve, reject) => promise.then(resolve, reject));
      watched.#record = record;
      return watched;
    }
    then(onValue, onError) {
      const next = super.then(onValue, onError);
      if (!onValue) return WatchedPromise.of(next, this.#record);
      this.#record.isRead = true;
      return next;
    }
  }

  // A WebSocket finds no network, and is never intercepted, so it is noted here.
  const socketUrls = [];
  window.WebSocket = new Proxy(WebSocket, {
    construct(...args) {
      const socket = Reflect.construct(...args);
      if (socketUrls.length < 10) socketUrls.push(socket.url);
      return socket;
    },
  });

  const { send } = XMLHttpRequest.prototype;
  const openXhrs = new Set();
  XMLHttpRequest.prototype.send = function (body) {
    openXhrs.add(this);
    return send.call(this, body);
  };
  function countOpenRequests() {
    for (const each of openXhrs) if ([each.UNSENT, each.DONE].includes(each.readyState)) openXhrs.delete(each);
    return openFetches + openXhrs.size;
  }

  const roots = () => [document, ...shadowRoots.map((ref) => ref.deref()).filter((root) => root?.isConnected)];
  const matches = (selector) => roots().flatMap((root) => [...root.querySelectorAll(selector)]);

  // Records the DOM's shape, which is its number of elements and of characters. A clock or a spinner changes the DOM
  // for ever, but soon produces no new shape, so it does not keep the page from being quiet.
  function measure() {
    if (measuredAt === mutations) return;
    let [elements, characters] = [0, 0];
    for (const root of roots()) {
      elements += root.querySelectorAll("*").length;
      characters += (root.documentElement ?? root).textContent?.length ?? 0;
    }
    shapes.add(`${elements} ${characters}`);
    [measuredAt, elementCount] = [mutations, elements];
  }

  // Copies the tree as it is displayed, with shadow trees and slotted nodes in place.
  function flattened(node, into) {
    const copy = into.importNode(node, node.localName === "template");
    const shadow = shadows.get(node) ?? node.shadowRoot;
    const slotted = node.assignedNodes?.();
    for (const child of shadow ? shadow.childNodes : slotted?.length ? slotted : node.childNodes) {
      copy.appendChild(flattened(child, into));
    }
    return copy;
  }

  // Scripts can nest elements in ways that HTML cannot express: when the snapshot is parsed, these would close their
  // parent. A <marquee> around the inner element prevents that, because it starts a new scope for the parser.
  const BLOCKS = `address, article, aside, blockquote, details, div, dl, fieldset, figure, footer, form, h1, h2, h3, h4, h5,
    h6, header, hr, li, main, nav, ol, p, pre, section, table, ul`;
  const MISNESTED = `p :is(${BLOCKS}), a a, button button`;

  function preserveNesting(inner) {
    const outer = inner.matches(BLOCKS) ? "p" : inner.localName;
    const bounds = `marquee, object, svg, td, th${outer === "p" ? ", button" : ""}`;
    if (inner.parentElement.closest(`${outer}, ${bounds}`).localName !== outer) return;
    const wrapper = inner.ownerDocument.createElement("marquee");
    inner.replaceWith(wrapper);
    wrapper.append(inner);
  }

  // The HTML parser drops rows and cells that are outside a table, so they are given one.
  const STRAY_PARTS = ":not(table, thead, tbody, tfoot, tr) > :is(thead, tbody, tfoot, tr, td, th)";

  function wrapInTables(root) {
    let table;
    for (const part of root.querySelectorAll(STRAY_PARTS)) {
      if (part.parentElement.closest("table, td, th")?.localName === "table") continue;
      if (part.previousElementSibling !== table || part.previousSibling.nodeValue?.trim()) part.before((table = part.ownerDocument.createElement("table")));
      table.append(part);
    }
  }

  // Returns HTML that parses back into the tree that the page shows. Repairs are made on a copy.
  function serialize() {
    const root = document.documentElement;
    if (!root) return "";
    const hasShadows = shadowRoots.length || [...root.querySelectorAll("*")].some((each) => each.shadowRoot);
    const needsRepair = hasShadows || root.querySelector(`noscript, ${MISNESTED}, ${STRAY_PARTS}`);
    if (document.contentType !== "text/html" || !needsRepair) return root.outerHTML;
    const inert = document.implementation.createHTMLDocument();
    const flat = hasShadows ? flattened(root, inert) : inert.importNode(root, true);
    for (const each of flat.querySelectorAll("noscript")) each.textContent = ""; // Our parser would read it as HTML.
    wrapInTables(flat);
    for (const each of flat.querySelectorAll(MISNESTED)) preserveNesting(each);
    return flat.outerHTML;
  }

  // Scrolls the page and each scrollable pane to `targetOf(pane)`. Returns whether one that moved can go further.
  function scroll(targetOf) {
    const page = document.scrollingElement ?? document.documentElement;
    const panes = [...document.querySelectorAll("body, body *")].filter(
      (each) => each.scrollHeight > each.clientHeight + 50 && /auto|scroll/.test(getComputedStyle(each).overflowY),
    );
    const moved = [page, ...panes].filter((pane) => {
      const before = pane.scrollTop;
      pane.scrollTo({ top: targetOf(pane), behavior: "instant" });
      return pane.scrollTop !== before;
    });
    // A page that is too short to scroll may still be waiting for a scroll event.
    if (!moved.length) document.dispatchEvent(new Event("scroll", { bubbles: true }));
    return moved.some((pane) => pane.scrollTop + pane.clientHeight < pane.scrollHeight - 2);
  }

  const watcher = {
    getState: (selector) =>
      isBusy().then((busy) => {
        measure();
        const state = hasLoaded ? "complete" : document.readyState;
        return {
          is_busy: busy || state !== "complete",
          has_timers: timers.size > 0,
          has_match: Boolean(selector) && matches(selector).length > 0 && state !== "loading",
          open_requests: countOpenRequests(),
          unread_urls: fetches.filter((each) => !each.isRead).map((each) => each.url.slice(0, 500)),
          socket_urls: socketUrls.splice(0),
          mutations,
          shapes: shapes.size,
          elements: elementCount,
        };
      }),

    snapshot(maxChars) {
      const html = (document.doctype ? "<!DOCTYPE html>" : "") + serialize();
      return { url: location.href, html: html.length > maxChars ? null : html.toWellFormed() };
    },

    // Each of these returns whether there is further to scroll.
    scrollToEnd: () => scroll((pane) => pane.scrollHeight),
    scrollOneView: () => scroll((pane) => pane.scrollTop + 0.8 * pane.clientHeight),
    scrollToStart: () => scroll(() => 0),

    // Clicks the first match that is enabled and visible, and returns whether there was one.
    click(selector) {
      const button = matches(selector).find((each) => !each.disabled && each.checkVisibility());
      button?.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, composed: true, view: window }));
      return Boolean(button);
    },

    clearStorage() {
      window.name = "";
      try {
        sessionStorage.clear();
      } catch {} // A sandboxed page has no sessionStorage.
    },
  };
  Object.defineProperty(window, "__scraperd", { value: Object.freeze(watcher) });
})();
