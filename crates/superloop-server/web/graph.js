// The Parts, each to the right of those that it needs.

const NODE = { width: 168, height: 52, across: 208, down: 66 };

/** @param {Part[]} parts */
function graph(parts) {
  const byId = new Map(parts.map(part => [part.id, part]));
  /** @type {Map<string, { x: number, y: number }>} */
  const places = new Map();
  /** How many Parts each column holds. @type {number[]} */
  const columns = [];
  /** @param {string} id @returns {{ x: number, y: number }} */
  const place = id => {
    const known = places.get(id);
    if (known) return known;
    const column = Math.max(0, ...(byId.get(id)?.after ?? []).map(before => place(before).x / NODE.across + 1));
    columns[column] = (columns[column] ?? 0) + 1;
    places.set(id, { x: column * NODE.across, y: (columns[column] - 1) * NODE.down });
    return place(id);
  };
  const nodes = parts.map(part => {
    const [{ x, y }, state] = [place(part.id), part.isUnderway ? 'running' : part.status];
    return svg('g', { class: `node ${TONES[state] ?? ''}`, transform: `translate(${x} ${y})`, role: 'listitem' },
      svg('title', {}, `${part.id}: ${part.title}${part.after.length ? ` (after ${part.after.join(', ')})` : ''}`),
      svg('rect', { width: NODE.width, height: NODE.height, rx: 8 }),
      svg('text', { x: 12, y: 22, class: 'name' }, part.id.length > 17 ? `${part.id.slice(0, 16)}…` : part.id),
      svg('text', { x: 12, y: 40 }, state.replace('-', ' ') + (part.attempts ? `, ${counted(part.attempts, 'attempt')}` : '')));
  });
  const edges = parts.flatMap(part => part.after.map(before => {
    const [from, to, middle] = [place(before), place(part.id), NODE.height / 2];
    const [start, bend] = [from.x + NODE.width, to.x - (NODE.across - NODE.width)];
    return svg('path', { class: 'edge', d: `M${start} ${from.y + middle}H${bend}C${to.x - 20} ${from.y + middle} ${to.x - 20} ${to.y + middle} ${to.x} ${to.y + middle}` });
  }));
  const width = (columns.length - 1) * NODE.across + NODE.width + 4;
  const height = (Math.max(...columns) - 1) * NODE.down + NODE.height + 4;
  // A narrow screen has no room for the drawing.
  const row = (/** @type {Part} */ part) => [
    h('strong', {}, part.id), ' ', badge(part.isUnderway ? 'running' : part.status),
    part.after.length > 0 && h('span', { class: 'dim' }, ` after ${part.after.join(', ')}`),
  ];
  return [
    svg('svg', { class: 'wide', width, height, viewBox: `-2 -2 ${width} ${height}`, role: 'list' }, edges, nodes),
    h('div', { class: 'narrow' }, bullets(parts.map(row))),
  ];
}
