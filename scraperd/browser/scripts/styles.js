// Works out what style sheets do to a page's text: which parts they hide, put on lines of their own, strike out, or
// set apart. snapshot.js writes that into its copy of the page, where page/text/visible.py reads it.

const setOf = (names) => new Set(names.split(/\s+/));
const BLOCK_TAGS = setOf(`address article aside blockquote body caption center dd details dialog dir div dl dt fieldset
  figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr html legend li main menu nav ol p pre search section
  summary table ul`);
const SEPARATING_TAGS = setOf("br button tbody td tfoot th thead tr");
const UNSTYLED_TAGS = setOf("audio datalist head iframe link math meta noscript script select style svg template video");
const BLOCK_DISPLAY = /^(block|flex|grid|list-item|table|table-row|flow-root)$/;
const MIN_GAP_EM = 0.2; // A space is about a quarter of an em wide.

// Returns the declarations that matter for each element, and the text nodes that need a space before them.
function describeStyles() {
  const declarations = new Map();
  const spaced = new Set();
  let lastText = null; // The text so far ends in this node, with no space or block after it.
  let hasCrossedBox = false; // An element that is not inline has begun or ended since that node.

  function visitText(node, style) {
    if (lastText && /^\S/.test(node.data) && lastText.parentNode !== node.parentNode) {
      if (areApart(lastText, node, hasCrossedBox, style)) spaced.add(node);
    }
    if (node.data) [lastText, hasCrossedBox] = [/\S$/.test(node.data) ? node : null, false];
  }

  // Returns whether anything of the element is visible.
  function visit(element, parentStyle) {
    const tag = element.localName;
    if (UNSTYLED_TAGS.has(tag)) return false;
    const style = getComputedStyle(element);
    const { display } = style;
    if (display === "none") return !declarations.set(element, "display:none");
    const isVisible = style.visibility === "visible";
    const isInline = display === "inline" || display === "contents";
    const isBlock = BLOCK_TAGS.has(tag) ? !isInline : BLOCK_DISPLAY.test(display) && isStacked(style, parentStyle);
    const separates = isBlock || SEPARATING_TAGS.has(tag);
    const crossEdge = () => (separates ? (lastText = null) : (hasCrossedBox ||= !isInline));

    let showsAnything = isVisible;
    crossEdge();
    for (const child of childrenOf(element)) {
      if (child.nodeType === Node.ELEMENT_NODE) showsAnything = visit(child, style) || showsAnything;
      else if (child.nodeType === Node.TEXT_NODE && isVisible) visitText(child, style);
    }
    crossEdge();

    const own = [];
    if (!showsAnything && parentStyle?.visibility === "visible") own.push("visibility:hidden");
    else if (element.hidden || (isBlock !== BLOCK_TAGS.has(tag) && !SEPARATING_TAGS.has(tag))) {
      own.push(isBlock ? "display:block" : "display:inline");
    }
    if (style.textDecorationLine.includes("line-through")) own.push("text-decoration:line-through");
    if (tag !== "pre" && style.whiteSpaceCollapse === "preserve") own.push("white-space:pre");
    if (own.length) declarations.set(element, own.join(";"));
    return showsAnything;
  }

  if (document.body) visit(document.body, null);
  return { declarations, spaced };
}

// Returns whether a block stands above and below its neighbours. Floats and the items of a row stand beside them.
function isStacked(style, parentStyle) {
  if (style.float !== "none" || /absolute|fixed/.test(style.position)) return false;
  if (parentStyle?.display.endsWith("flex")) return parentStyle.flexDirection.startsWith("column");
  return !parentStyle?.display.endsWith("grid");
}

// Returns whether a reader sees a gap between two texts that touch in the markup. The parts of a price such as
// $|12|.99 are often separate boxes too, so only the layout can tell.
function areApart(before, after, hasCrossedBox, style) {
  const [left, right] = [boxesOf(before).at(-1), boxesOf(after)[0]];
  if (!left || !right) return false;
  if (right.top >= left.bottom - 2 || right.bottom <= left.top + 2) return hasCrossedBox; // Else a line has wrapped.
  const gap = Math.max(right.left - left.right, left.left - right.right);
  return gap > 0.5 && gap >= MIN_GAP_EM * parseFloat(style.fontSize);
}

let textRange;
function boxesOf(textNode) {
  (textRange ??= document.createRange()).selectNode(textNode);
  return [...textRange.getClientRects()];
}
