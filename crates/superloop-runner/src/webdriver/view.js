// What the page shows, an element or a text on each line.

/** @type {(node: Node, indent: string) => string[]} */
const lines = (node, indent) => {
  if (node instanceof Text) {
    const text = node.data.trim().replace(/\s+/g, ' ');
    return text && node.parentElement?.checkVisibility({ visibilityProperty: true, opacityProperty: true }) !== false ? [indent + text] : [];
  }
  if (!(node instanceof Element) || getComputedStyle(node).display === 'none') return [];
  const value = node instanceof HTMLInputElement || node instanceof HTMLTextAreaElement ? ` value=${JSON.stringify(node.value)}` : '';
  const states = [':disabled', ':checked'].filter((state) => node.matches(state)).join('');
  const children = [...(node.shadowRoot?.childNodes ?? []), ...node.childNodes];
  return [`${indent}<${node.localName}${node.id && '#' + node.id}${states}${value}>`, ...children.flatMap((child) => lines(child, indent + '  '))];
};

/** @type {(target: string | null) => string} */
const view = (target) => [...document.querySelectorAll(target ?? 'body')].flatMap((root) => lines(root, '')).join('\n');
