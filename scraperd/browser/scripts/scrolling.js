// Scrolls a document and its scrollable panes, one view at a time, and notices a list that draws only what is in view.

const VIEW_SHARE = 0.8; // Each step leaves some of the last view in sight.
const DRAWN_TAGS = setOf("canvas embed iframe img object picture svg video");

const pagePane = () => document.scrollingElement ?? document.documentElement;
const viewOf = (pane) => (pane === pagePane() ? innerHeight : pane.clientHeight);
const scrollPane = (pane, top) => pane.scrollTo({ top, behavior: "instant" });
const isPane = (element) =>
  element.scrollHeight > element.clientHeight + 20 &&
  element.clientHeight > 40 &&
  /auto|scroll/.test(getComputedStyle(element).overflowY) &&
  element !== pagePane() &&
  !element.matches("select, textarea");
const allPanes = () => (pagePane() ? [pagePane(), ...queryAll(":not(html)").filter(isPane)] : []);

// For each pane: how far it has been seen, where the present pass ends, and where it was when it last grew.
let progress = new Map();

// Starts a pass to where each pane ends now. It goes on from a view before the place where more last came, since what
// loads more may have been scrolled past. Returns the panes' total height.
api.beginPass = (fromStart) => {
  const before = fromStart ? new Map() : progress;
  progress = new Map();
  for (const pane of allPanes()) {
    const old = before.get(pane);
    const seen = old ? Math.max(0, Math.min(old.seen, (old.grewAt ?? Infinity) - 2 * viewOf(pane))) : 0;
    if (!old && pane.scrollTop) scrollPane(pane, 0);
    progress.set(pane, { seen, height: pane.scrollHeight, end: pane.scrollHeight - viewOf(pane) });
  }
  return api.totalHeight();
};

api.totalHeight = () => [...progress.keys()].reduce((sum, pane) => sum + pane.scrollHeight, 0);

// Scrolls one view further, and returns whether there was anywhere to go. The panes that are in view go first.
api.scrollOneView = () => {
  for (const [pane, state] of progress) {
    if (pane.scrollHeight > state.height) [state.height, state.grewAt] = [pane.scrollHeight, state.seen];
  }
  const unfinished = [...progress.keys()].filter((pane) => progress.get(pane).seen < progress.get(pane).end - 1);
  const inView = unfinished.filter((pane) => {
    const { top, bottom } = pane.getBoundingClientRect();
    return pane !== pagePane() && bottom > 0 && top < innerHeight && (bottom <= innerHeight + 1 || top < innerHeight / 4);
  });
  for (const pane of inView.length ? inView : unfinished.slice(0, 1)) {
    const state = progress.get(pane);
    scrollPane(pane, Math.min(state.seen + VIEW_SHARE * viewOf(pane), state.end));
    state.seen = pane.scrollTop > state.seen ? pane.scrollTop : state.end; // It may have shrunk, or be stuck.
  }
  return unfinished.length > 0;
};

// A page that is too short to scroll may still be waiting for a scroll event.
api.sendScrollEvent = () => void document.dispatchEvent(new Event("scroll", { bubbles: true }));

api.scrollToStart = () => allPanes().forEach((pane) => scrollPane(pane, 0));

// Resolves once the page has been drawn, which is when it learns what has come into view.
api.afterDrawing = () =>
  new Promise((resolve) => {
    requestAnimationFrame(() => setTimer(resolve));
    setTimer(resolve, 500);
  });

// Adds to `spans` each part of an element that shows something, after its top and bottom. Only tall parts are opened.
function collectSpans(element, view, spans) {
  for (const child of childrenOf(element)) {
    if (child.nodeType !== Node.ELEMENT_NODE) continue;
    const { top, bottom, height } = child.getBoundingClientRect();
    const hasText = () => [...child.childNodes].some((each) => each.nodeType === Node.TEXT_NODE && each.data.trim());
    const isSmall = height > 0 && height < view / 4;
    const isDrawn = isSmall || DRAWN_TAGS.has(child.localName) || (height && (hasText() || isPane(child)));
    if (isDrawn) spans.push([top, bottom, child]);
    else if (height || child.checkVisibility() || child.localName === "slot") collectSpans(child, view, spans);
  }
}

// Returns whether a gap has room for one more row like the one above it. Margins are often as wide, so the gap must
// end a pane, or follow a row that a script has positioned.
function isMissingRow(gap, [top, bottom, row], pane, isAtEnd) {
  if (!row || gap < bottom - top - 1 || !row.previousElementSibling) return false;
  return (isAtEnd && pane !== pagePane()) || getComputedStyle(row).position === "absolute";
}

// Returns how far to scroll a pane to see the middle of its largest blank stretch, or null if it has none to speak of.
// A virtual list leaves such a stretch for the rows that it has not drawn, which may be only one.
function blankStretchIn(pane) {
  const view = viewOf(pane);
  if (pane.scrollHeight <= view) return null;
  const start = (pane === pagePane() ? 0 : pane.getBoundingClientRect().top) - pane.scrollTop;
  const spans = [];
  collectSpans(pane, view, spans);
  if (spans.length < 3) return null;
  const end = start + pane.scrollHeight - parseFloat(getComputedStyle(pane).paddingBottom);
  spans.sort(([a], [b]) => a - b).push([end, Infinity]);
  const wide = view / (pane === pagePane() ? 2 : 4);
  let [above, largest, found] = [[start, start], 0, null];
  for (const span of spans) {
    const [[top, bottom], covered] = [span, above[1]];
    const gap = top - covered;
    const isOutOfView = top - start > pane.scrollTop + view || covered - start < pane.scrollTop;
    const isRoomy = gap > wide && pane.scrollHeight >= 1.2 * view;
    if (gap > largest && isOutOfView && (isRoomy || isMissingRow(gap, above, pane, bottom === Infinity))) {
      [largest, found] = [gap, (covered + top - view) / 2 - start];
    }
    if (bottom > covered) above = span;
  }
  return found;
}

api.hasBlankStretch = () => allPanes().some((pane) => blankStretchIn(pane) !== null);

// Scrolls each pane that has a blank stretch to it, and returns whether there was one.
api.scrollToBlankStretch = () => {
  const stretches = allPanes()
    .map((pane) => [pane, blankStretchIn(pane)])
    .filter(([, top]) => top !== null);
  for (const [pane, top] of stretches) scrollPane(pane, top);
  return stretches.length > 0;
};

// Makes each grid that draws only the columns in view wide enough for all, and returns whether there was one. An
// animation does that, since it leaves the page's markup alone.
const widenings = [];
api.widenGrids = (maxWidth) => {
  for (const grid of queryAll("[aria-colcount]")) {
    const drawn = new Set([...grid.querySelectorAll("[aria-colindex]")].map((cell) => cell.ariaColIndex));
    if (!drawn.size || drawn.size >= Number(grid.ariaColCount)) continue;
    const outOfView = [grid, ...grid.querySelectorAll("*")]
      .filter((each) => each.scrollWidth > each.clientWidth && /auto|scroll/.test(getComputedStyle(each).overflowX))
      .reduce((most, pane) => Math.max(most, pane.scrollWidth - pane.clientWidth), 0);
    const minWidth = `${Math.min(grid.offsetWidth + outOfView, maxWidth)}px`;
    if (outOfView) widenings.push(grid.animate({ minWidth }, { fill: "forwards" }));
  }
  return widenings.length > 0;
};

api.restoreGrids = () => widenings.splice(0).forEach((each) => each.cancel());

// Starts loading the images that wait to be seen, and returns the page's height.
api.loadImages = () => {
  for (const image of queryAll("img[loading=lazy]")) image.loading = "eager";
  return pagePane()?.scrollHeight ?? 0;
};
