// A patch, file by file and with line numbers.

/** More lines than this, in all files together, are drawn only when the reader opens their file. */
const LINES_AT_FIRST = 1500;

/** Git quotes a path that has unusual characters, and writes their bytes in octal. @param {string} path */
function unquoted(path) {
  if (!path.startsWith('"')) return path.replace(/\t$/, '');
  /** @type {Record<string, string>} */
  const named = { t: '\t', n: '\n' };
  const decode = (/** @type {string} */ octal) =>
    new TextDecoder().decode(Uint8Array.from(octal.slice(1).split('\\'), byte => parseInt(byte, 8)));
  return path.slice(1, -1).replace(/((?:\\[0-7]{3})+)|\\(.)/g, (_, octal, letter) => octal ? decode(octal) : named[letter] ?? letter);
}

/** @param {string} line @returns {DiffFile} */
function fileOf(line) {
  const paths = line.slice('diff --git '.length);
  // Both paths are the same unless the file was renamed, which a later line says.
  const path = unquoted(paths.slice((paths.length + 1) / 2)).slice('b/'.length);
  return { path, notes: [], lines: [], added: 0, removed: 0 };
}

/** @param {DiffFile} file @param {string} line */
function readHeader(file, line) {
  const [, kind, path] = line.match(/^rename (from|to) (.*)/) ?? [];
  if (kind === 'to') file.path = unquoted(path);
  if (kind === 'from') file.notes.push(`renamed from ${unquoted(path)}`);
  if (line.startsWith('new file')) file.notes.push('new');
  if (line.startsWith('deleted file')) file.notes.push('deleted');
  if (line.startsWith('new mode')) file.notes.push(line);
  if (/^(Binary files|GIT binary patch)/.test(line)) file.notes.push('binary');
}

/** A header is known by its place, since a changed line can look like one. @param {string} text */
function parsePatch(text) {
  /** @type {DiffFile[]} */
  const files = [];
  let before = 0;
  let after = 0;
  for (const line of text.split('\n')) {
    const file = files.at(-1);
    const hunk = line.match(/^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@/);
    if (line.startsWith('diff --git ')) {
      files.push(fileOf(line));
    } else if (!file) {
      continue;
    } else if (hunk) {
      before = Number(hunk[1]);
      after = Number(hunk[2]);
      file.lines.push({ kind: 'hunk', text: line });
    } else if (file.lines.length === 0) {
      readHeader(file, line);
    } else if (line[0] === '+') {
      file.added++;
      file.lines.push({ kind: 'added', text: line, after: after++ });
    } else if (line[0] === '-') {
      file.removed++;
      file.lines.push({ kind: 'removed', text: line, before: before++, near: after });
    } else if (line[0] === ' ') {
      file.lines.push({ kind: 'same', text: line, before: before++, after: after++ });
    }
  }
  return files;
}

/** A mark's note stands above the first changed line at or after its own. @param {DiffFile} file @param {Mark[]} marks */
function fileLines({ lines }, marks) {
  const waiting = marks.toSorted((a, b) => a.line - b.line);
  // Of nested functions, the innermost one starts last.
  const spans = waiting.filter(mark => mark.lastLine).reverse();
  const rows = lines.map(({ kind, text, before, after, near }) => {
    const place = after ?? near ?? 0;
    const isChanged = kind === 'added' || kind === 'removed';
    const due = isChanged ? waiting.splice(0, waiting.filter(mark => mark.line <= place).length) : [];
    const span = kind === 'added' && spans.find(mark => mark.line <= place && place <= (mark.lastLine ?? 0));
    return [
      due.map(mark => mark.note()),
      h('div', { class: `line ${kind} ${span ? `marked ${span.tone}` : ''}` },
        h('span', { class: 'number' }, before?.toString()), h('span', { class: 'number' }, after?.toString()),
        h('span', { class: 'text' }, exact(text.replace(/\r$/, '').replaceAll('\t', '    ')))),
    ];
  });
  return h('div', { class: 'lines' }, rows, waiting.map(mark => mark.note()));
}

/** @param {DiffFile} file @param {Mark[]} marks @param {boolean} isOpen */
function fileView(file, marks, isOpen) {
  const { path, notes, added, removed } = file;
  const labels = new Map(marks.filter(mark => mark.tone !== 'good').map(mark => [mark.label, mark.tone]));
  const summary = [
    h('strong', { class: 'mono' }, exact(path)), ' ',
    added > 0 && h('span', { class: 'added' }, `+${added} `), removed > 0 && h('span', { class: 'removed' }, `−${removed} `),
    h('span', { class: 'dim' }, notes.join(', ')),
    [...labels].map(([label, tone]) => [' ', h('span', { class: `badge ${tone}` }, label)]),
  ];
  return folded(summary, () => fileLines(file, marks), { class: 'file', open: isOpen });
}

/** The files that most need reading come first. @param {Patch | null} patch @param {Mark[]} marks */
function diff(patch, marks = []) {
  const files = parsePatch(patch?.text ?? '');
  /** @type {Map<string | undefined, Mark[]>} */
  const byPath = new Map(files.map(file => [file.path, []]));
  /** @type {Mark[]} */
  const elsewhere = [];
  for (const mark of marks) (byPath.get(mark.path) ?? elsewhere).push(mark);
  const marksOf = (/** @type {DiffFile} */ file) => byPath.get(file.path) ?? [];
  const urgency = (/** @type {DiffFile} */ file) => Math.max(0, ...marksOf(file).map(mark => mark.urgency));
  let room = LINES_AT_FIRST;
  const views = files.toSorted((a, b) => urgency(b) - urgency(a)).map(file => {
    const isOpen = file.lines.length <= room || marksOf(file).some(mark => mark.needsDecision);
    if (isOpen) room -= file.lines.length + 1;
    return fileView(file, marksOf(file), isOpen);
  });
  return h('div', { class: 'diff' },
    elsewhere.map(mark => mark.note()),
    files.length === 0 && h('p', { class: 'dim' }, 'Nothing has changed.'),
    views,
    patch?.isCut && h('p', { class: 'dim' }, prose('There is more, which `loopctl diff` shows.')));
}
