// Serializes a document as HTML that parses back into the tree that the page shows. All changes are made on a copy.
// page/rendered.py describes the marks that are left in it.

const STYLE_ATTRIBUTE = "scraperd-style";
const STAND_IN_PREFIX = "scraperd-tag-";

const frameOwners = new Map(); // The <iframe> and <frame> elements, by the numbers that frames.py has given them.
api.noteFrameOwner = (element, number) => void frameOwners.set(number, element);

// Scripts can nest elements in ways that HTML cannot express. The parser would close the outer element early, or move
// the inner one out of its table. So such elements are written under stand-in names, which the parser leaves alone.
const HEADINGS = "h1, h2, h3, h4, h5, h6";
const BLOCKS = `address, article, aside, blockquote, center, dd, details, dialog, div, dl, dt, fieldset, figure, footer,
  form, ${HEADINGS}, header, hr, li, main, menu, nav, ol, p, pre, section, table, ul`;
const TABLE_PARTS = "caption, colgroup, col, thead, tbody, tfoot, tr, td, th";
const ALLOWED_IN_TABLES = "script, style, template, form:empty, input[type=hidden]";
const MISNESTED = [
  // Each pair selects an inner element, and the ancestor whose name must change.
  [`p :is(${BLOCKS})`, "p"],
  ["a a", "a"],
  ["button button", "button"],
  ["form form", "form"],
  ["li > li, li > :is(div, span, a) li:not(:is(ul, ol, menu) > *)", "li"],
  [`:is(${HEADINGS}) > :is(${HEADINGS})`, HEADINGS],
  [`:is(table, thead, tbody, tfoot) > :not(${TABLE_PARTS}, ${ALLOWED_IN_TABLES})`, "table"],
  [`tr > :not(td, th, ${ALLOWED_IN_TABLES})`, "table"],
];
// The parser drops rows and cells that are outside a table, so they are given one.
const STRAY_PARTS = ":not(table, thead, tbody, tfoot, tr) > :is(thead, tbody, tfoot, tr, td, th)";
const CONTROLS = "input, option, textarea";
const NEEDS_REPAIR = `noscript, frameset, ${STRAY_PARTS}, ${MISNESTED.map(([inner]) => inner)}`;

// Returns a copy of the tree as it is displayed. `edit` gets each node together with its copy.
function copyOf(node, inert, edit) {
  const copy = inert.importNode(node, node.localName === "template");
  for (const child of childrenOf(node)) {
    const childCopy = copy.appendChild(copyOf(child, inert, edit));
    edit(child, childCopy);
  }
  if (shadows.has(node)) {
    // A child that no slot takes is not displayed, but it may hold data.
    for (const data of node.querySelectorAll(":scope > :is(script, meta, link)")) {
      if (!isSlotted(data, shadows.get(node))) copy.append(inert.importNode(data, true));
    }
  }
  return copy;
}

const isSlotted = (node, shadow) => [...shadow.querySelectorAll("slot")].some((s) => s.assignedNodes().includes(node));

// Writes a control's present value into its markup, which has only the initial one. A password is never written.
function writeValue(control, copy) {
  if (control.localName === "textarea") copy.textContent = control.value;
  else if (control.localName === "option") copy.toggleAttribute("selected", control.selected);
  else if (/checkbox|radio/.test(control.type)) copy.toggleAttribute("checked", control.checked);
  else if (control.type === "password") copy.removeAttribute("value");
  else if (control.type !== "file" && control.value !== control.defaultValue) copy.setAttribute("value", control.value);
}

const hasNewValue = (control) =>
  control.localName === "option"
    ? control.selected !== control.defaultSelected && control.index > 0
    : control.type === "password" ||
      control.checked !== control.defaultChecked ||
      (control.value !== control.defaultValue && !/checkbox|radio/.test(control.type));

// Makes a link mean the same in the snapshot as in its document. A frame has a base URL of its own, and a page in a
// legacy charset encodes its queries in that.
function writeLinks(element, copy) {
  for (const name of ["href", "src", "action", "poster"]) {
    const [written, resolved] = [element.getAttribute(name), element[name]];
    if (!written || typeof resolved !== "string") continue;
    if (window !== top) copy.setAttribute(name, resolved);
    else if (/\?[^#]*[^\0-\x7f]/.test(written) && URL.canParse(resolved)) {
      copy.setAttribute(name, written.replace(/\?[^#]*/, () => new URL(resolved).search));
    }
  }
  if (element.matches("meta[charset]")) copy.setAttribute("charset", "utf-8"); // That is the snapshot's own.
  if (element.matches("meta[http-equiv=content-type i]")) copy.content = "text/html; charset=utf-8";
}

function rename(element, name) {
  const renamed = element.ownerDocument.createElement(name);
  for (const attribute of element.attributes) renamed.setAttributeNode(attribute.cloneNode());
  while (element.firstChild) renamed.append(element.firstChild);
  element.replaceWith(renamed);
  return renamed;
}

function preserveNesting(root) {
  const outers = new Set();
  for (const [inner, outer] of MISNESTED) {
    for (const each of root.querySelectorAll(inner)) outers.add(each.parentElement.closest(outer));
  }
  outers.delete(null);
  for (const table of [...outers].filter((each) => each.localName === "table")) {
    const loose = [...table.children].filter((each) => !each.matches("caption, colgroup, thead, tbody, tfoot"));
    if (loose.length) table.appendChild(table.ownerDocument.createElement("tbody")).append(...loose); // As parsers do.
    for (const part of table.querySelectorAll(TABLE_PARTS)) if (part.closest("table") === table) outers.add(part);
  }
  for (const each of outers) rename(each, STAND_IN_PREFIX + each.localName);
}

function wrapInTables(root) {
  let table;
  for (const part of root.querySelectorAll(STRAY_PARTS)) {
    if (part.parentElement.closest("table, td, th")?.localName === "table") continue;
    if (part.previousElementSibling !== table || part.previousSibling.nodeValue?.trim()) {
      part.before((table = part.ownerDocument.createElement("table")));
    }
    table.append(part);
  }
}

// The parser allows no text in a <frameset>, so one becomes a body that holds its frames' content.
function unframe(root) {
  for (const each of root.querySelectorAll("frame")) rename(each, `${STAND_IN_PREFIX}frame`);
  for (const each of root.querySelectorAll("noframes")) each.remove();
  for (const each of root.querySelectorAll("frameset")) rename(each, each.parentNode === root ? "body" : "div");
}

// Returns the root element, or a copy of it if the markup alone would not give the page as it is displayed. The frames
// with these numbers are each followed by a comment, which frames.py replaces with the frame's content.
function displayedTree(frames) {
  const root = document.documentElement;
  if (document.contentType !== "text/html") return root;
  const { declarations, spaced } = describeStyles();
  const owners = new Map(frames.map((number) => [frameOwners.get(number), number]));
  const rewritesLinks = window !== top || document.characterSet !== "UTF-8";
  const isPlain = !(declarations.size || spaced.size || owners.size || shadowRoots.length || rewritesLinks);
  if (isPlain && !root.querySelector(NEEDS_REPAIR) && ![...root.querySelectorAll(CONTROLS)].some(hasNewValue)) {
    return root;
  }
  const inert = document.implementation.createHTMLDocument();
  const copy = copyOf(root, inert, (node, copy) => {
    if (spaced.has(node)) copy.data = ` ${copy.data}`;
    if (node.nodeType !== Node.ELEMENT_NODE) return;
    if (declarations.has(node)) copy.setAttribute(STYLE_ATTRIBUTE, declarations.get(node));
    if (/^(input|option|textarea)$/.test(node.localName)) writeValue(node, copy);
    if (node.localName === "noscript") copy.textContent = ""; // Our parser would read it as HTML.
    if (owners.has(node)) copy.after(frameHolder(node, owners.get(node), inert));
    if (rewritesLinks) writeLinks(node, copy);
  });
  unframe(copy);
  wrapInTables(copy);
  preserveNesting(copy);
  return copy;
}

function frameHolder(owner, number, inert) {
  const holder = inert.createElement("div");
  holder.dataset.frame = owner.src;
  const isShown = owner.checkVisibility({ visibilityProperty: true }) && owner.offsetWidth > 1;
  if (!isShown) holder.setAttribute(STYLE_ATTRIBUTE, "display:none");
  holder.append(inert.createComment(`scraperd-frame ${number}`));
  return holder;
}

// Returns the whole document for the page, and the content of the body for a frame. `html` is null if it is too long.
api.snapshot = (maxChars, frames) => {
  measure();
  const tree = document.documentElement && displayedTree(frames);
  const doctype = document.doctype ? "<!DOCTYPE html>" : "";
  const html = (window === top ? tree && doctype + tree.outerHTML : tree?.querySelector("body")?.innerHTML) ?? "";
  const heading = document.querySelector("h1, h2");
  return {
    url: location.href,
    html: html.length > maxChars ? null : html.toWellFormed(),
    heading: heading?.checkVisibility() ? heading.textContent.slice(0, 200).toWellFormed() : "",
  };
};
