// A loop's runs: what happened in each, and what it left.

/** @type {Record<string, string>} */
const SUBJECTS = { baseline: 'The starting files', plan: 'Planning', goal: 'Goal Gate', items: 'Discovery' };

/** @param {Moment} moment */
function moment({ at, text, isGood, said, criteria, costUsd }) {
  return h('li', { class: isGood === null ? false : isGood ? 'good' : 'bad' },
    h('p', {}, time(at), ' ', isGood !== null && h('b', {}, isGood ? '✓ ' : '✗ '), prose(text), !!costUsd && ` (${dollars(costUsd)})`),
    said && h('blockquote', {}, prose(said)),
    criteria.map(({ id, verdict, summary }) => h('p', {}, badge(verdict), ` ${id}: ${summary}`)));
}

/** @param {Attempt} attempt */
function leavings(attempt) {
  return [
    attempt.screenshots.map(({ name, url }) => h('figure', {}, h('img', { src: url, alt: name }), h('figcaption', {}, name))),
    attempt.diff && [h('h3', {}, 'Changes'), diff(attempt.diff)],
    attempt.logs.map(({ title, text }) => !!text.trim() && [h('h3', {}, `Output: ${title}`), h('pre', { tabindex: 0 }, text)]),
  ];
}

/** Returns what brings the `list` up to date. A run that is unfolded stays so.
 * @param {Element} list @param {Source} source @returns {(runs: Run[], isRunning: boolean) => void} */
function timeline(list, source) {
  /** @type {Map<string, (run: Run, isRunning: boolean) => void>} */
  const rows = new Map();
  /** @param {Run} first @param {number} attempt */
  const row = (first, attempt) => {
    const [summary, moments, files] = [h('summary'), h('ol', { class: 'moments' }), h('div')];
    const fold = h('details', { class: 'run' }, summary, moments, files);
    const load = () => fold.open && source.attempt(first.id).then(it => update(files, it, () => leavings(it)), complain);
    fold.addEventListener('toggle', load);
    list.prepend(fold);
    const { subject } = first;
    const title = typeof subject === 'string' ? SUBJECTS[subject] ?? subject : `${Object.values(subject)[0]}, attempt ${attempt}`;
    return (/** @type {Run} */ run, /** @type {boolean} */ isRunning) => {
      update(summary, [run.verdict, run.endedAt, isRunning], () => [
        h('strong', {}, title), ' ', badge(run.verdict ?? (run.endedAt ? 'done' : isRunning ? 'running' : 'open')), ' ',
        h('span', { class: 'dim' }, time(run.startedAt), run.endedAt && `, ${duration(Date.parse(run.endedAt) - Date.parse(run.startedAt))}`),
        run.verdict !== 'pass' && run.summary && h('span', { class: 'gist' }, prose(run.summary)),
      ]);
      update(moments, run, () => (load(), run.moments.map(moment)));
    };
  };
  return (runs, isRunning) => {
    /** @type {Map<string, number>} */
    const attempts = new Map();
    for (const run of runs) {
      const subject = JSON.stringify(run.subject);
      const attempt = (attempts.get(subject) ?? 0) + 1;
      attempts.set(subject, attempt);
      const draw = rows.get(run.id) ?? row(run, attempt);
      rows.set(run.id, draw);
      draw(run, isRunning);
    }
  };
}
