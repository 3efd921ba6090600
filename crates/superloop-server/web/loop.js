// One loop's page.

/** @param {Detail} detail */
function heading({ id, goal, outcome, cause, project, attempts, costUsd, report }) {
  const figures = [id, project, counted(attempts, 'attempt'), report && duration(report.elapsedMs), dollars(costUsd)];
  const isCut = !!report && report.goal.trim() !== goal;
  return [
    h('h1', {}, prose(goal || id)),
    isCut && folded('The whole goal', () => h('p', { class: 'words' }, prose(report.goal))),
    h('p', {}, badge(cause === 'closed' ? cause : outcome), ' ', h('span', { class: 'dim' }, figures.filter(Boolean).join(' · '))),
  ];
}

/** @param {Detail} detail @param {LoopReport} report @param {Source} source @returns {Situation} */
const situationOf = (detail, report, source) => ({ detail, report, source, words: draft(`loop ${detail.id}`, { rows: 2 }) });

/** The verdict, and what can be done about it. @param {Detail} detail @param {Run[]} runs @param {Source} source */
function verdict(detail, runs, source) {
  const { report, outcome, digest } = detail;
  if (!report) return plainLoop(detail, source);
  const situation = situationOf(detail, report, source);
  if (digest && report.plan) return approval(report.plan, situation);
  if (outcome === 'running') return atWork(situation);
  if (outcome === 'proven') return proven(situation);
  const question = runs.findLast(run => run.verdict === 'blocked')?.moments.findLast(moment => moment.said)?.said;
  return stopped(situation, question ?? undefined);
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
function assurance(id, { assurance: { established, notChecked, flaky, claimed }, impact, commit, signer }, source) {
  /** @type {[string, string[]][]} */
  const lists = [
    [`Impact: ${impact?.level}`, impact ? [...impact.reasons, ...impact.findings] : []],
    ['Established', established], ['Not checked', notChecked], ['Flaky', flaky], ['Claimed, and not counted', claimed],
  ];
  return card('Assurance',
    !commit && h('p', {}, 'The goal is not proven.'),
    titledLists(lists),
    commit && h('p', {}, 'Commit ', codes([commit.slice(0, 12)]), signer && ['signed by key ', codes([signer.slice(0, 12)])]),
    signer && folded('Receipt', async () => receiptView(id, await source.receipt())));
}

/** Returns what brings the page up to date. @param {Element} page @param {Source} source */
function loopPage(page, source) {
  const [head, steer, change, list, costs, proof, record, items, plan] = Array.from({ length: 9 }, () => h('div'));
  const drawing = h('div', { class: 'scroll', tabindex: 0, role: 'group', 'aria-label': 'The Parts and their order' });
  const parts = card('Parts', drawing);
  const drawRuns = timeline(list, source);
  const work = h('div', { class: 'columns' }, h('div', {}, items, card('Runs', list), plan), h('div', {}, proof, costs, record));
  const frame = h('div');
  fill(page, frame);
  let changeShown = '';

  /** @param {Detail} detail @param {LoopReport} report @param {Run[]} runs */
  const drawChange = async (detail, report, runs) => {
    const { cause, outcome } = detail;
    const version = JSON.stringify([cause, outcome, report.tree, report.concerns, report.pinning, runs.map(run => run.change)]);
    if (version === changeShown) return;
    changeShown = version;
    if (report.items || (report.case && !report.branch) || !runs.some(run => run.change)) return fill(change);
    const patch = await source.change().catch(error => {
      changeShown = '';
      throw error;
    });
    const mayDecide = cause === 'needs-acceptance' && source.may('approve');
    if (version === changeShown) fill(change, changeView(report, patch, mayDecide ? rulingsOn(situationOf(detail, report, source)) : null));
  };

  return (/** @type {Detail} */ detail, /** @type {Run[]} */ runs) => {
    const { id, report, outcome, cause, digest, reason, isPaused, waiting, pullRequest } = detail;
    document.title = `${id}: ${outcome.replace('-', ' ')} · SuperLoop`;
    const order = outcome === 'running' ? [parts, change] : [change, parts];
    update(frame, outcome === 'running', () => [build(head, { 'aria-live': 'polite' }, []), steer, order, work]);
    update(head, [detail.goal, outcome, cause, detail.attempts, detail.costUsd, report?.elapsedMs], () => heading(detail));
    update(steer, [digest, outcome, cause, reason, isPaused, waiting, pullRequest, report?.baseMoved], () => verdict(detail, runs, source));
    parts.hidden = (report?.parts.length ?? 0) < 2;
    work.hidden = runs.length === 0;
    if (!report) return;
    drawChange(detail, report, runs).catch(complain);
    update(drawing, report.parts, () => report.parts.length > 0 && graph(report.parts));
    update(costs, [detail, runs], () => spend(detail, report, runs));
    update(proof, [report.assurance, report.impact, report.signer], () => assurance(id, report, source));
    update(items, report.items, () => report.items && card('Items', bullets(report.items.map(it => [badge(it.outcome), ` ${it.id}: `, prose(it.reason)]))));
    const decided = digest ? null : report.plan;
    update(plan, decided, () => decided && card('The plan', folded(`Revision ${decided.revision}`, () => planFacts(decided, detail))));
    update(record, report.interventions, () => report.interventions.length > 0 &&
      card('What people did', bullets(report.interventions.map(({ at, actor, action }) => [time(at), ` ${actor} `, prose(action)]))));
    drawRuns(runs, outcome === 'running');
  };
}
