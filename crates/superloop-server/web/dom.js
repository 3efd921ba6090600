// Elements. Text only ever enters the page as text nodes.

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children @returns {E} */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, value === true ? '' : String(value));
  }
  for (const child of children) {
    if (Array.isArray(child)) build(element, {}, child);
    else if (child) element.append(child);
  }
  return element;
}

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {Child[]} children */
const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
const svg = (tag, attributes, ...children) => build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** @param {Element} element @param {Child[]} children */
function fill(element, ...children) {
  element.replaceChildren();
  build(element, {}, children);
}

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();

/** Draws again only if `data` has changed, so that focus and typed text outlast an update.
 * @param {Element} element @param {unknown} data @param {() => Child} draw */
function update(element, data, draw) {
  const version = JSON.stringify(data);
  if (shown.get(element) === version) return;
  const active = element.contains(document.activeElement) ? document.activeElement : null;
  const focused = active?.getAttribute('href');
  shown.set(element, version);
  fill(element, draw());
  [...element.querySelectorAll('a')].find(link => link.getAttribute('href') === focused)?.focus();
  if (active instanceof HTMLTextAreaElement && active.isConnected) active.focus();
}

/** @type {Map<string, HTMLTextAreaElement>} */
const drafts = new Map();

/** The one field with this key, so that its text outlasts any redrawing. @param {string} key @param {Attributes} attributes */
function draft(key, attributes) {
  const element = drafts.get(key) ?? h('textarea', attributes);
  drafts.set(key, element);
  return element;
}

/** @param {unknown} [error] */
function complain(error) {
  fill(/** @type {Element} */ (document.querySelector('#trouble')), error instanceof Error && prose(sentence(error.message)));
}

/** @param {string} title @param {Child[]} children */
const card = (title, ...children) => h('section', { class: 'card' }, h('h2', {}, title), children);

/** With a capital letter and a full stop. @param {string} text */
const sentence = text => text.replace(/^./, letter => letter.toUpperCase()).replace(/(?<![.?!…])$/, '.');

/** What stands between backticks is set as code. @param {string} text */
const prose = text => text.split(/`([^`\n]+)`/).map((piece, index) => index % 2 ? h('code', {}, piece) : piece);

/** @param {Child[] | undefined} items */
const bullets = items => !!items?.length && h('ul', {}, items.map(item => h('li', {}, item)));

/** Rows with nothing in them are left out. @param {[string, Child][]} rows */
const facts = rows => h('dl', {}, rows.map(([name, value]) => value && [h('dt', {}, name), h('dd', {}, value)]));

/** @type {Record<string, string>} */
const TONES = {
  'proven': 'good', 'holds': 'good', 'passed': 'good', 'pass': 'good', 'running': 'busy', 'needs-human': 'waiting', 'blocked': 'waiting',
  'interrupted': 'waiting', 'not-proven': 'bad', 'failed': 'bad', 'fail': 'bad', 'error': 'bad',
};

/** @param {string} state */
const badge = state => h('span', { class: `badge ${TONES[state] ?? ''}` }, state.replace('needs-', 'needs a ').replace('-', ' '));

/** Its content is made when it is first opened.
 * @param {Child} summary @param {() => Child | Promise<Child>} content @param {Attributes} attributes */
function folded(summary, content, attributes = {}) {
  const body = h('div');
  const fold = h('details', attributes, h('summary', {}, summary), body);
  fold.addEventListener('toggle', () => {
    if (fold.open && !body.hasChildNodes()) Promise.resolve(content()).then(child => fill(body, child), complain);
  });
  return fold;
}

/** @param {string} label @param {Element} control */
const field = (label, control) => h('label', {}, h('span', {}, label), control);

/** @param {string} label @param {() => Promise<unknown>} act @param {Attributes} attributes */
function button(label, act, attributes = {}) {
  const element = h('button', { type: 'button', ...attributes }, label);
  element.addEventListener('click', () => whileBusy(element, act));
  return element;
}

/** @param {string} label @param {Attributes} attributes */
const submit = (label, attributes = {}) => h('button', attributes, label);

/** Its own errors are shown in it. @param {Child} buttons @param {() => Promise<unknown>} act @param {Child[]} fields */
function form(buttons, act, ...fields) {
  const problem = h('p', { class: 'problem', role: 'alert' });
  const element = h('form', {}, fields, problem, h('div', { class: 'actions' }, buttons));
  element.addEventListener('submit', event => {
    event.preventDefault();
    fill(problem);
    whileBusy(element, () => act().catch(error => fill(problem, prose(sentence(error.message)))));
  });
  return element;
}

/** A second click does nothing until the first is answered. @param {HTMLElement} element @param {() => Promise<unknown>} act */
function whileBusy(element, act) {
  if (element.ariaBusy) return;
  element.ariaBusy = 'true';
  complain();
  act().catch(complain).finally(() => { element.ariaBusy = null; });
}

/** With every character that could hide or reorder others spelt out. @param {string} text */
const exact = text => text.replace(/(?![\n ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu, c => `\\u{${c.codePointAt(0)?.toString(16)}}`);

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** @param {number | null} usd */
const dollars = usd => usd === null ? 'cost unknown' : `$${usd.toFixed(2)}`;

/** @param {number} millis */
function duration(millis) {
  const minutes = Math.floor(millis / 60000);
  if (minutes < 1) return `${(millis / 1000).toFixed(1)}s`;
  return minutes < 60 ? `${minutes}m ${Math.floor(millis / 1000) % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** @param {string} at */
function time(at) {
  const date = new Date(at);
  return h('time', { datetime: at }, date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString());
}
