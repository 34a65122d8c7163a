// Runs in each page before its own scripts, and tells how far the page has come.
(() => {
  [window.outerWidth, window.outerHeight] = [screen.width, screen.height]; // and not those of the tab's small canvas
  if (window !== top) return;
  const SHORT_TIMER_MS = 2000;
  const { Boolean, Event, Math, MouseEvent, Promise, WeakRef, getComputedStyle } = window; // a page may have its own
  const { setTimeout: setTimer, clearTimeout: clearTimer, requestIdleCallback: whenIdle, scheduler } = window;
  const timers = new Set();
  const shapes = new Set();
  let edits = 0;
  let measuredAt = -1;
  let size = 0;
  let hasLoaded = false; // a late document.write leaves it "loading" for ever
  addEventListener("load", () => (hasLoaded = true));

  const observer = new MutationObserver(() => edits++);
  const observe = (root) => observer.observe(root, { subtree: true, childList: true, characterData: true });
  observe(document);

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

  window.setTimeout = (task, ms, ...rest) => {
    if (typeof task !== "function" || ms > SHORT_TIMER_MS) return setTimer(task, ms, ...rest);
    const id = setTimer(() => (timers.delete(id), task.apply(window, rest)), ms);
    timers.add(id);
    return id;
  };
  window.clearTimeout = window.clearInterval = (id) => void (timers.delete(id), clearTimer(id));

  // Without a screen, about one page in forty is never told that it is idle.
  window.requestIdleCallback = (task, options) => whenIdle(task, { timeout: Math.min(options?.timeout || 100, 100) });

  const isBusy = () =>
    new Promise((answer) => {
      scheduler.postTask(() => answer(false), { priority: "background" });
      setTimer(() => answer(true), 500);
    });

  // On a busy machine, a request or its answer can be seconds on its way through the browser.
  let asking = 0;
  const answered = () => asking--;
  const { fetch } = window;
  window.fetch = (...given) => {
    const answer = fetch(...given);
    asking++;
    answer.then(answered, answered);
    return answer;
  };
  const { send } = XMLHttpRequest.prototype;
  const sent = new Set();
  XMLHttpRequest.prototype.send = function (body) {
    sent.add(this);
    return send.call(this, body);
  };
  function countAsking() {
    for (const each of sent) if ([each.UNSENT, each.DONE].includes(each.readyState)) sent.delete(each);
    return asking + sent.size;
  }

  const roots = () => [document, ...shadowRoots.map((ref) => ref.deref()).filter((root) => root?.isConnected)];
  const matches = (selector) => roots().flatMap((root) => [...root.querySelectorAll(selector)]);

  // A clock or a spinner edits the tree for ever, but soon gives it no shape that it has not had.
  function measure() {
    if (measuredAt === edits) return;
    let [elements, characters] = [0, 0];
    for (const root of roots()) {
      elements += root.querySelectorAll("*").length;
      characters += (root.documentElement ?? root).textContent?.length ?? 0;
    }
    shapes.add(`${elements} ${characters}`);
    [measuredAt, size] = [edits, elements];
  }

  // The tree as it is shown, with what components keep in their shadows.
  function flattened(node, into) {
    const copy = into.importNode(node, node.localName === "template");
    const shadow = shadows.get(node) ?? node.shadowRoot;
    const slotted = node.assignedNodes?.();
    for (const child of shadow ? shadow.childNodes : slotted?.length ? slotted : node.childNodes) {
      copy.appendChild(flattened(child, into));
    }
    return copy;
  }

  // Scripts can nest what markup cannot: these would end the element that they are in, unless a <marquee> parts them.
  const BLOCKS = `address, article, aside, blockquote, details, div, dl, fieldset, figure, footer, form, h1, h2, h3, h4, h5,
    h6, header, hr, li, main, nav, ol, p, pre, section, table, ul`;
  const MISNESTED = `p :is(${BLOCKS}), a a, button button`;

  function keepInPlace(inner) {
    const outer = inner.matches(BLOCKS) ? "p" : inner.localName;
    const bounds = `marquee, object, svg, td, th${outer === "p" ? ", button" : ""}`;
    if (inner.parentElement.closest(`${outer}, ${bounds}`).localName !== outer) return;
    const wrapper = inner.ownerDocument.createElement("marquee");
    inner.replaceWith(wrapper);
    wrapper.append(inner);
  }

  // Markup has rows and cells only within a table.
  const STRAY_PARTS = ":not(table, thead, tbody, tfoot, tr) > :is(thead, tbody, tfoot, tr, td, th)";

  function giveTables(root) {
    let table;
    for (const part of root.querySelectorAll(STRAY_PARTS)) {
      if (part.parentElement.closest("table, td, th")?.localName === "table") continue;
      if (part.previousElementSibling !== table || part.previousSibling.nodeValue?.trim()) part.before((table = part.ownerDocument.createElement("table")));
      table.append(part);
    }
  }

  function markup() {
    const root = document.documentElement;
    if (!root) return "";
    const hasShadows = shadowRoots.length || [...root.querySelectorAll("*")].some((each) => each.shadowRoot);
    const needsMending = hasShadows || root.querySelector(`noscript, ${MISNESTED}, ${STRAY_PARTS}`);
    if (document.contentType !== "text/html" || !needsMending) return root.outerHTML;
    const inert = document.implementation.createHTMLDocument();
    const flat = hasShadows ? flattened(root, inert) : inert.importNode(root, true);
    for (const each of flat.querySelectorAll("noscript")) each.textContent = ""; // else it would be read as markup
    giveTables(flat);
    for (const each of flat.querySelectorAll(MISNESTED)) keepInPlace(each);
    return flat.outerHTML;
  }

  function scroll(place) {
    const page = document.scrollingElement ?? document.documentElement;
    const panes = [...document.querySelectorAll("body, body *")].filter(
      (each) => each.scrollHeight > each.clientHeight + 50 && /auto|scroll/.test(getComputedStyle(each).overflowY),
    );
    const moved = [page, ...panes].filter((pane) => {
      const before = pane.scrollTop;
      pane.scrollTo({ top: place(pane), behavior: "instant" });
      return pane.scrollTop !== before;
    });
    // A page too short to scroll may wait for the event all the same.
    if (!moved.length) document.dispatchEvent(new Event("scroll", { bubbles: true }));
    return moved.some((pane) => pane.scrollTop + pane.clientHeight < pane.scrollHeight - 2);
  }

  const watcher = {
    look: (selector) =>
      isBusy().then((busy) => {
        measure();
        const state = hasLoaded ? "complete" : document.readyState;
        return {
          is_busy: busy || state !== "complete",
          has_timers: timers.size > 0,
          has_match: Boolean(selector) && matches(selector).length > 0 && state !== "loading",
          asking: countAsking(),
          edits,
          shapes: shapes.size,
          size,
        };
      }),

    read(most) {
      const html = (document.doctype ? "<!DOCTYPE html>" : "") + markup();
      return { url: location.href, html: html.length > most ? null : html.toWellFormed() };
    },

    // Each returns whether there is further to go.
    scrollToEnd: () => scroll((pane) => pane.scrollHeight),
    scrollOneView: () => scroll((pane) => pane.scrollTop + 0.8 * pane.clientHeight),
    scrollToStart: () => scroll(() => 0),

    click(selector) {
      const button = matches(selector).find((each) => !each.disabled && each.checkVisibility());
      button?.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, composed: true, view: window }));
      return Boolean(button);
    },

    forget() {
      window.name = "";
      try {
        sessionStorage.clear();
      } catch {} // a sandboxed page has none
    },
  };
  Object.defineProperty(window, "__scraperd", { value: Object.freeze(watcher) });
})();
