// Finds the element that an action names, and prepares it for the mouse or the keyboard. actions.py then sends the
// events. Each function that prepares an element returns `{ problem }` if it cannot be used as it is.

const INTERACTIVE = "a, button, input, select, textarea, summary, label, [role=button], [onclick]";
const EDITABLE = `input:not([type=hidden], [type=checkbox], [type=radio], [type=submit], [type=button], [type=image],
  [type=reset], [type=file]), textarea, [contenteditable]:not([contenteditable=false])`;
const CHECKABLE = "input:is([type=checkbox], [type=radio]), [aria-checked]";

const textOf = (element) => element.textContent.replace(/\s+/g, " ").trim();
const isShown = (element) => element.checkVisibility({ visibilityProperty: true });
const isEnabled = (element) => !element.closest(":is(button, input, select, textarea):disabled, [aria-disabled=true]");
const nameOf = (element) => `<${element.localName}${element.id && ` id=${element.id.slice(0, 50)}`}>`;

function isWithin(node, outer) {
  while (node && node !== outer) node = parentOf(node);
  return Boolean(node);
}

// Returns the elements that match a selector, as page/markup/css.py has compiled it. Browsers have no :contains(), so
// the elements that pass such a test get an attribute for a moment. Of nested matches, only the innermost then count.
function matches({ query, contains }) {
  const marked = contains.flatMap(([mark, tag, wanted, anyCase]) =>
    queryAll(tag)
      .filter((each) => ` ${anyCase ? textOf(each).toLowerCase() : textOf(each)} `.includes(wanted))
      .map((each) => (each.setAttribute(mark, ""), [each, mark])),
  );
  try {
    const found = queryAll(query);
    return contains.length ? found.filter((each, at) => !each.contains(found[at + 1] ?? null)) : found;
  } finally {
    for (const [each, mark] of marked) each.removeAttribute(mark);
  }
}

// Returns the element itself if it is of this kind, or else the control that it labels or holds.
const controlIn = (element, kind) =>
  [element, element.control].find((each) => each?.matches(kind)) ??
  (shadows.get(element) ?? element).querySelector(kind);

// Returns the first match that a person could use, or why there is none.
function firstUsable(candidates) {
  const shown = candidates.filter(isShown);
  const element = shown.find(isEnabled);
  if (element) return { element };
  return { problem: shown.length ? "its element is disabled" : candidates.length ? "its element is hidden" : null };
}

// Returns the button that an element only wraps, or else the element.
function unwrapped(element) {
  const inner = element.matches(INTERACTIVE) ? [] : [...element.querySelectorAll(INTERACTIVE)].filter(isShown);
  return inner.length === 1 && textOf(inner[0]) === textOf(element) ? inner[0] : element;
}

// Returns whether a link's target names a window that does not exist yet. No second window can open.
function isNewWindow(target) {
  const hasFrame = (view) => {
    try {
      return [view, ...view.document.querySelectorAll("iframe, frame")].some((each) => each.name === target);
    } catch {
      return false; // It has another origin.
    }
  };
  return !/^(_self|_parent|_top|)$/i.test(target) && ![window, parent, top].some(hasFrame);
}

function keepInThisWindow(element) {
  const byDefault = document.querySelector("base[target]")?.target ?? "";
  const [link, name] = element.formTarget ? [element, "formtarget"] : [element.closest("a") ?? element.form, "target"];
  if (link && isNewWindow(link.getAttribute(name) ?? byDefault)) link.setAttribute(name, "_top");
}

// A window that a click or a key opens takes the page's place. One of another origin does not, as it may be an advert.
const { open: openWindow } = window;
window.open = (url, target, ...rest) => {
  const isOwn = url && URL.canParse(url, document.baseURI) && new URL(url, document.baseURI).origin === location.origin;
  const takesPlace = isOwn && round > 0 && navigator.userActivation.isActive && isNewWindow(target || "_blank");
  return openWindow(url, takesPlace ? "_top" : target, ...rest);
};

// Scrolls an element into view, and returns a point at which the mouse would hit it.
function aimAt(element) {
  element = unwrapped(element);
  keepInThisWindow(element);
  let cover;
  for (const block of ["nearest", "center"]) {
    element.scrollIntoView({ block, inline: "nearest", behavior: "instant" });
    for (const box of element.getClientRects()) {
      const [top, bottom] = [Math.max(box.top, 0), Math.min(box.bottom, innerHeight)];
      const [left, right] = [Math.max(box.left, 0), Math.min(box.right, innerWidth)];
      for (const share of [0.5, 0.15, 0.85]) {
        const point = { x: left + share * (right - left), y: top + share * (bottom - top) };
        cover = element.getRootNode().elementFromPoint(point.x, point.y);
        if (isWithin(cover, element) || cover?.closest("label")?.control === element) return point;
      }
    }
  }
  return { problem: cover ? `its element is covered by ${nameOf(cover)}` : "its element is off the screen" };
}

// Converts a point in one of this document's frames to a point in this document.
api.pointInFrame = (number, { x, y }) => {
  const owner = frameOwners.get(number);
  const [box, style] = [owner.getBoundingClientRect(), getComputedStyle(owner)];
  x += box.left + owner.clientLeft + parseFloat(style.paddingLeft);
  y += box.top + owner.clientTop + parseFloat(style.paddingTop);
  const cover = owner.getRootNode().elementFromPoint(x, y);
  return cover === owner ? { x, y } : { problem: `its frame is ${cover ? `covered by ${nameOf(cover)}` : "hidden"}` };
};

let prepared; // The control of the action that is under way.

api.prepareWait = (selector) => {
  const found = matches(selector);
  const isThere = found.some((each) => isShown(each) || each.matches("head *, script, option, input[type=hidden]"));
  return isThere ? { is_done: true } : firstUsable(found);
};

api.prepareClick = (selector) => {
  const { element, problem } = firstUsable(matches(selector));
  return element ? aimAt(element) : { problem };
};

// A box that a style sheet has replaced with a drawing is checked by its label.
api.prepareCheck = (selector) => {
  const found = matches(selector);
  if (!found.length) return {};
  const boxes = found.map((each) => controlIn(each, CHECKABLE)).filter(Boolean);
  const handlesOf = (box) => [box, ...(box.labels ?? [])].filter(isShown);
  prepared = boxes.find((box) => handlesOf(box).length && isEnabled(box));
  if (!prepared) return boxes.length ? firstUsable(boxes) : { problem: "its element is no checkbox or radio button" };
  if (api.isChecked()) return { is_done: true };
  let point;
  for (const handle of handlesOf(prepared)) if (!(point = aimAt(handle)).problem) break;
  return point;
};

api.isChecked = () => !prepared.isConnected || (prepared.checked ?? prepared.ariaChecked === "true");

api.prepareFill = (selector) => {
  const found = matches(selector);
  const controls = found.map((each) => controlIn(each, EDITABLE)).filter(Boolean);
  if (found.length && !controls.length) return { problem: "its element takes no text" };
  const { element, problem } = firstUsable(controls);
  if (!element) return { problem };
  prepared = element;
  const point = aimAt(element);
  return point.problem ? { needs_no_click: true } : point; // A floating label often covers an input.
};

const contentOf = (control) => control.value ?? control.textContent;
let textBeforeTyping;

// Selects what the control holds, so that typing replaces it. Returns how the text is to be entered. A date or a
// slider has no keys that mean the same everywhere, so it is set at once.
api.beginTyping = (text) => {
  prepared.focus();
  if (prepared.readOnly) return "read-only";
  if (prepared.type === "number" && !/^\s*([-+]?\d*\.?\d+(e[-+]?\d+)?)?\s*$/i.test(text)) return "rejected";
  if (/^(date|time|datetime-local|month|week|range|color)$/.test(prepared.type)) {
    Reflect.set(HTMLInputElement.prototype, "value", text, prepared); // This passes by a framework's own setter.
    announceChange(prepared);
    return prepared.value || !text ? "set" : "rejected";
  }
  textBeforeTyping = contentOf(prepared);
  if (prepared.select) prepared.select();
  else getSelection().selectAllChildren(prepared);
  return prepared.localName === "input" ? "line" : "lines";
};

api.hasRefusedKeys = (text) => contentOf(prepared) === textBeforeTyping && textBeforeTyping !== text;

function announceChange(control) {
  for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
}

// Returns what a person may call an option. One that a script draws often has a tick or an icon beside its text.
const labelsOf = (option) =>
  [option.label || option.textContent, option.innerText, option.ariaLabel].map((text) =>
    text?.replace(/[\s✓✔\ue000-\uf8ff]+/g, " ").trim(),
  );

// Returns the first option with this label, else with this value, else with this label in another case.
function optionNamed(options, name) {
  const tests = [
    (option) => labelsOf(option).includes(name),
    (option) => (option.value ?? option.dataset.value) === name,
    (option) => labelsOf(option).some((label) => label?.toLowerCase() === name.toLowerCase()),
  ];
  for (const test of tests) {
    const found = options.find(test);
    if (found) return found;
  }
}

// A <select> is moved to a neighbour of the option, so that one press of an arrow key makes a real change. Any other
// element is taken for a dropdown that a script draws, and is clicked open.
api.prepareSelect = (selector, name) => {
  const found = matches(selector);
  const lists = found.map((each) => controlIn(each, "select")).filter(Boolean);
  if (!lists.length) return prepareDropdown(found);
  const list = lists.find(isShown) ?? lists[0]; // A library may hide the list, and draw its own in front of it.
  if (!isEnabled(list)) return { problem: "its element is disabled" };
  const options = [...list.options].filter((each) => !each.matches(":disabled") && !each.hidden);
  const option = optionNamed(options, name);
  if (!option) {
    const labels = options.slice(0, 10).map((each) => each.label.slice(0, 40));
    return { problem: `its list has no such option, only ${labels.join(", ")}${options.length > 10 ? " and more" : ""}` };
  }
  if (option.selected) return { is_done: true };
  prepared = option;
  const at = options.indexOf(option);
  const neighbour = options[at - 1] ?? options[at + 1];
  list.focus();
  if (list.multiple || !neighbour || list.getRootNode().activeElement !== list) return { needs_no_click: true };
  neighbour.selected = true;
  return { needs_no_click: true, key: at ? "ArrowDown" : "ArrowUp" };
};

// The selector may name a box that also holds the dropdown's label, where a click would open nothing.
function prepareDropdown(candidates) {
  const { element, problem } = firstUsable(candidates);
  if (!element) return { problem };
  const opener = controlIn(element, "[role=combobox], [aria-haspopup]");
  const point = opener && isShown(opener) && aimAt(opener);
  return point && !point.problem ? point : aimAt(element);
}

// Chooses the option directly, if no key could.
api.finishSelect = () => {
  if (prepared.selected || !prepared.isConnected) return;
  prepared.selected = true;
  announceChange(prepared.closest("select"));
};

api.prepareOption = (name) => {
  const listed = queryAll("[role=option], [role^=menuitem], li, [class*=option i], [class*=item i]").filter(isShown);
  const [withRole, others] = [true, false].map((has) => listed.filter((each) => Boolean(each.role) === has));
  const option = optionNamed(withRole, name) ?? optionNamed(others.reverse(), name);
  return option ? aimAt(option) : { problem: "the list that it opens has no such option" };
};

// The buttons of --click, by number. A button that the page draws anew in the same place keeps its number.
const buttons = [];
const buttonNumbers = new WeakMap();
const numbersByPlace = new Map();

function placeOf(element) {
  const parent = parentOf(element);
  return parent ? `${placeOf(parent)} ${[...element.parentNode.children].indexOf(element)}` : "";
}

function numberOf(button) {
  if (!buttonNumbers.has(button)) {
    const place = placeOf(button);
    const earlier = numbersByPlace.get(place);
    const number = earlier === undefined || buttons[earlier].isConnected ? buttons.length : earlier;
    buttons[number] = button;
    buttonNumbers.set(button, number);
    numbersByPlace.set(place, number);
  }
  return buttonNumbers.get(button);
}

// Returns the number of each button that can be clicked, and whether it says that what it opens is open.
api.listButtons = (selector) =>
  matches(selector)
    .filter((each) => isShown(each) && isEnabled(each))
    .map((each) => [numberOf(each), Boolean(controlIn(each, "[aria-expanded]")?.ariaExpanded === "true")]);

api.prepareButton = (number) => (buttons[number].isConnected ? aimAt(buttons[number]) : {});

// This is for a button that the mouse cannot reach, as under a banner.
api.pressButton = (number) => void unwrapped(buttons[number]).click?.();
