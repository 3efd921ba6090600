// What the page shows: its text as it is rendered, and then its controls and named elements.

/** @type {(element: Element) => boolean} */
const isVisible = (element) => element.checkVisibility({ visibilityProperty: true, opacityProperty: true });

/** @type {(element: Element) => string} */
const described = (element) => {
  const value = 'value' in element && element.value ? ` value=${JSON.stringify(element.value)}` : '';
  const states = [':disabled', ':checked'].filter((state) => element.matches(state)).join('');
  return `<${element.localName}${element.id && '#' + element.id}${states}${value}>`;
};

/** @type {(target: string | null) => string} */
const view = (target) => {
  const roots = [...document.querySelectorAll(target ?? 'body')].filter(isVisible);
  // `innerText` leaves out all that is hidden, but for what is transparent.
  const transparent = [...document.querySelectorAll('*')].filter((element) => getComputedStyle(element).opacity === '0');
  const veils = transparent.map((element) => element.animate([{ visibility: 'hidden' }, { visibility: 'hidden' }], 1e9));
  const texts = roots.map((root) => (root instanceof HTMLElement ? root.innerText : root.textContent));
  veils.forEach((veil) => veil.cancel());
  const elements = roots.flatMap((root) => [root, ...root.querySelectorAll('[id], a, button, input, select, textarea')]);
  return [...texts, ...elements.filter(isVisible).map(described)].join('\n') || '(nothing)';
};
