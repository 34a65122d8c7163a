// Finds the inputs and the button of a login form that a script has drawn, for login.py. There may be no <form>.

const PASSWORD_NAME = /pass|pw|secret|^pin$|kennwort/i;
const LOGIN_LABEL = /log ?[io]n|sign ?[io]n|continue|next|submit|anmeld|weiter|connexion|entrar|accedi|войти|登录|ログイン/i;
const OTHER_LABEL = /forgot|reset|register|sign ?up|create|cancel|show|hide|with|google|facebook|apple|github/i;

let loginInputs = new Map(); // By the name of the login field that each takes.

const usableInputs = (selector) => queryAll(selector).filter((each) => isShown(each) && isEnabled(each) && !each.readOnly);

// Returns everything by which a user may know an input.
const namesOf = (input) =>
  [input.name, input.id, input.autocomplete, input.placeholder, input.ariaLabel, ...[...input.labels].map(textOf)]
    .filter(Boolean)
    .map((each) => each.toLowerCase().replace(/[\s:*]+$/, ""));

// Pairs the login fields with inputs: by name where that works, and otherwise by kind. Returns the names of the fields
// that found an input, and of those that go into a password input.
api.planLogin = (names) => {
  const inputs = usableInputs("input:not([type=submit], [type=button], [type=image], [type=search], [type=radio])");
  loginInputs = new Map();
  for (const name of names) {
    const named = inputs.find((input) => namesOf(input).includes(name.toLowerCase()));
    if (named) loginInputs.set(name, named);
  }
  const free = inputs.filter((input) => ![...loginInputs.values()].includes(input) && input.type !== "checkbox");
  const [secret, ...others] = names
    .filter((name) => !loginInputs.has(name))
    .sort((a, b) => PASSWORD_NAME.test(b) - PASSWORD_NAME.test(a));
  const password = inputs.find((input) => input.type === "password");
  const isSecret = secret !== undefined && PASSWORD_NAME.test(secret);
  if (isSecret && free.includes(password)) loginInputs.set(secret, password);
  const plainNames = isSecret || secret === undefined ? others : [secret, ...others];
  const before = free.filter((input) => input.type !== "password" && (!password || inputs.indexOf(input) < inputs.indexOf(password)));
  if (password ? before.length >= plainNames.length : before.length === 1) {
    const nearest = before.slice(-plainNames.length);
    plainNames.slice(0, nearest.length).forEach((name, at) => loginInputs.set(name, nearest[at]));
  }
  const found = [...loginInputs.keys()];
  return { names: found, passwords: found.filter((name) => loginInputs.get(name).type === "password") };
};

// `is_done` means that the input is a checkbox which needs no click, and `key` that it is one which does.
api.prepareLoginInput = (name) => {
  prepared = loginInputs.get(name);
  if (prepared.type === "checkbox") return prepared.checked ? { is_done: true } : (prepared.focus(), { key: "Space" });
  const point = aimAt(prepared);
  return point.problem ? { needs_no_click: true } : point;
};

// Aims at the nearest button after the inputs that logs in. Without one, or if it is covered, Enter sends the form.
api.prepareLoginButton = () => {
  const last = [...loginInputs.values()].findLast((input) => input.type !== "checkbox");
  const label = (button) => button.ariaLabel ?? (textOf(button) || button.value || "");
  const buttons = usableInputs("button, input[type=submit], input[type=button], [role=button]").filter(
    (each) => last.compareDocumentPosition(each) & Node.DOCUMENT_POSITION_FOLLOWING && !OTHER_LABEL.test(label(each)),
  );
  const button =
    buttons.find((each) => LOGIN_LABEL.test(label(each))) ??
    buttons.find((each) => (last.form ? each.form === last.form && each.type === "submit" : label(each)));
  const point = button && aimAt(button);
  if (point && !point.problem) return point;
  last.focus();
  return { needs_no_click: true, key: "Enter" };
};

api.readStorage = () => ({ [location.origin]: { local: { ...localStorage }, session: { ...sessionStorage } } });
