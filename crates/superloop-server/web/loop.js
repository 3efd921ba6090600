// One loop's page.

/** @param {Detail} detail */
function heading({ id, goal, outcome, project, attempts, costUsd, branch, report }) {
  const figures = [id, project, counted(attempts, 'attempt'), report && duration(report.elapsedMs), dollars(costUsd)];
  return [
    h('h1', {}, goal || id),
    h('p', {}, badge(outcome), ' ', branch && ['on ', h('code', {}, branch), ' '], h('span', { class: 'dim' }, figures.filter(Boolean).join(' · '))),
  ];
}

/** @param {Concern[]} concerns */
function concernList(concerns) {
  const signed = (/** @type {string} */ sign, /** @type {string | undefined} */ text) => text?.split('\n').map(line => `${sign} ${line}`) ?? [];
  return bullets(concerns.map(({ message, place, before, after, dispute, accepted }) => [
    prose(message), place && [' at ', h('code', {}, place)],
    (before || after) && diff({ text: [...signed('-', before), ...signed('+', after)].join('\n'), isCut: false }),
    dispute && h('p', {}, `The worker disputes it: ${dispute}`),
    accepted && h('p', { class: 'dim' }, `Accepted by ${[accepted.by, accepted.reason].filter(Boolean).join(': ')}`),
  ]));
}

/** What it waits for, and what can be done about it. @param {Detail} detail @param {Source} source */
function steering({ outcome, cause, reason, needs, report }, source) {
  if (outcome === 'proven' || outcome === 'completed') return null;
  const [isRunning, isAsking, text] = [outcome === 'running', cause === 'blocked', h('textarea', { required: true, rows: 2 })];
  const act = (/** @type {string} */ label, /** @type {string} */ operation) => button(label, () => source.act(operation));
  return h('section', { class: `card ${TONES[outcome] ?? ''}` },
    h('h2', {}, isRunning ? 'At work' : 'Stopped'),
    bullets(needs.length > 1 ? needs.map(prose) : []) || !isRunning && h('p', { class: 'words' }, prose(needs[0] ?? reason)),
    cause === 'needs-acceptance' && concernList(report?.concerns ?? []),
    cause === 'needs-acceptance' && source.may('approve') &&
      h('p', { class: 'actions' }, button('Accept the risk', () => source.act('accept-risk', { tree: report?.tree }))),
    source.may('run') && cause !== 'rejected' && [
      h('p', { class: 'actions' }, isRunning ? [act('Pause', 'pause'), report && act('Cancel', 'cancel')] : act('Resume', 'resume')),
      report && form(isAsking ? 'Answer and go on' : 'Send', () => source.act(isAsking ? 'answer' : 'guide', { text: text.value }),
        field(isAsking ? 'Your answer' : 'Guidance for later briefs', text)),
    ]);
}

/** @param {string} id @param {Receipt | null} receipt */
function receiptView(id, receipt) {
  if (!receipt) return 'There is none.';
  const statement = new TextDecoder().decode(Uint8Array.from(atob(receipt.payload), c => c.charCodeAt(0)));
  const href = `data:application/json,${encodeURIComponent(JSON.stringify(receipt))}`;
  return [
    h('p', {}, h('a', { href, download: `${id}.receipt.json` }, 'Download it'), ', and check it with ', h('code', {}, 'loopctl audit FILE'), '.'),
    h('pre', { tabindex: 0 }, JSON.stringify(JSON.parse(statement), null, 2)),
  ];
}

/** @param {string} id @param {LoopReport} report @param {Source} source */
function assurance(id, { assurance: { established, notChecked, flaky, claimed }, concerns, impact, commit, signer }, source) {
  /** @type {[string, string[]][]} */
  const lists = [
    [`Impact: ${impact?.level}`, impact ? [...impact.reasons, ...impact.findings] : []],
    ['Established', established], ['Not checked', notChecked], ['Flaky', flaky], ['Claimed, and not counted', claimed],
  ];
  return card('Assurance',
    !commit && h('p', {}, 'The goal is not proven.'),
    commit && concerns.length > 0 && [h('h3', {}, 'Accepted concerns'), concernList(concerns)],
    lists.map(([title, items]) => items.length > 0 && [h('h3', {}, title), bullets(items.map(prose))]),
    commit && h('p', {}, 'Commit ', codes([commit.slice(0, 12)]), signer && ['signed by key ', codes([signer.slice(0, 12)])]),
    signer && folded('Receipt', async () => receiptView(id, await source.receipt())));
}

/** Returns what brings the page up to date. @param {Element} page @param {Source} source */
function loopPage(page, source) {
  const [head, steer, list, costs, proof, record, items] = Array.from({ length: 7 }, () => h('div'));
  const drawing = h('div', { class: 'scroll', tabindex: 0, role: 'group', 'aria-label': 'The Parts and their order' });
  const [parts, drawRuns] = [card('Parts', drawing), timeline(list, source)];
  const work = h('div', { class: 'columns' },
    h('div', {}, items, card('Runs', list), card('The work', folded('All changes so far', async () => diff(await source.diff())))),
    h('div', {}, costs, proof, record));
  fill(page, build(head, { 'aria-live': 'polite' }, []), steer, parts, work);

  return (/** @type {Detail} */ detail, /** @type {Run[]} */ runs) => {
    const { id, report, outcome, digest } = detail;
    document.title = `${id}: ${outcome.replace('-', ' ')} · SuperLoop`;
    update(head, detail, () => heading(detail));
    update(steer, [digest, outcome, detail.reason], () => digest && report?.plan ? approval(report.plan, detail, source) : steering(detail, source));
    [parts.hidden, work.hidden] = [!report?.parts.length, runs.length === 0];
    if (!report) return;
    update(drawing, report.parts, () => report.parts.length > 0 && graph(report.parts));
    update(costs, [detail, runs], () => spend(detail, report, runs));
    update(proof, [report.assurance, report.concerns, report.impact, report.signer], () => assurance(id, report, source));
    update(items, report.items, () => report.items && card('Items', bullets(report.items.map(it => [badge(it.outcome), ` ${it.id}: ${it.reason}`]))));
    update(record, report.interventions, () => report.interventions.length > 0 &&
      card('What people did', bullets(report.interventions.map(({ at, actor, action }) => [time(at), ` ${actor} ${action}`]))));
    drawRuns(runs, outcome === 'running');
  };
}
