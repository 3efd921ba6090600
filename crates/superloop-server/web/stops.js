// Why a loop has stopped, and each way on from there.

/** @typedef {{ detail: Detail, report: LoopReport, source: Source, words: HTMLTextAreaElement }} Situation */
/** @typedef {(situation: Situation) => Child} Way */

/** @param {Source} source @param {HTMLTextAreaElement | undefined} words @param {string} about */
async function sendGuidance(source, words, about = '') {
  if (!words?.value.trim()) return;
  await source.act('guide', { text: about + words.value });
  words.value = '';
}

/** What has been typed is sent first, so that no button drops it.
 * @param {Situation} situation @param {string} operation @param {object} [input] */
async function actWithGuidance({ report, source, words }, operation, input) {
  if (source.may('run') && operation !== 'rebase') {
    await sendGuidance(source, words);
    for (const { id, message } of report.concerns) await sendGuidance(source, drafts.get(`concern ${id}`), `On the concern that ${message}: `);
  }
  await source.act(operation, input);
}

/** @param {string} label @param {string} scope @param {string} operation
 * @param {(report: LoopReport) => object} input @param {Attributes} attributes @returns {Way} */
const way = (label, scope, operation, input = () => ({}), attributes = {}) => situation =>
  situation.source.may(scope) && button(label, () => actWithGuidance(situation, operation, input(situation.report)), attributes);

/** @param {string} label */
const resume = label => way(label, 'run', 'resume', undefined, { class: 'primary' });
const closeLoop = way('Close the loop', 'run', 'close');
const takeUnproven = way('Take the work as it is', 'approve', 'apply', () => ({ unproven: true }));
const acceptAll = way('Accept all', 'approve', 'accept-risk', ({ tree }) => ({ tree }), { class: 'primary' });

/** @type {Way} */
const allowEdits = situation => {
  const files = situation.report.blockedEdits ?? [];
  return files.length > 0 && way(`Allow edits to ${files.join(', ')}`, 'approve', 'resume', () => ({ allowEdit: files }))(situation);
};

/** @type {Way} */
const overrule = situation =>
  situation.report.vetoes?.map(({ tree }) => way('Overrule the evaluator', 'approve', 'accept-risk', () => ({ tree }))(situation));

/** @param {string} label @param {string} key @param {(situation: Situation) => number} used @returns {Way} */
const raise = (label, key, used) => situation => {
  if (!situation.source.may('approve')) return null;
  const step = key === 'maxUsd' ? 0.01 : 1;
  const least = Math.floor(used(situation) / step) + 1;
  const limit = h('input', { type: 'number', required: true, step, min: (least * step).toFixed(2), value: Math.ceil(2 * used(situation)) });
  const act = () => actWithGuidance(situation, 'resume', { limits: { [key]: limit.valueAsNumber } });
  return form(submit('Raise it and continue', { class: 'primary' }), act, field(label, limit));
};

const raiseMoney = raise('New budget in dollars', 'maxUsd', ({ detail }) => Math.max(detail.costUsd ?? 0, detail.limits?.maxUsd ?? 0));
const raiseTokens = raise('New limit in tokens', 'maxTokens', ({ detail, report }) => Math.max(report.tokens ?? 0, detail.limits?.maxTokens ?? 0));
const raiseTime = raise('New limit in seconds', 'maxSeconds', ({ detail, report }) => Math.max(report.elapsedMs, detail.limits?.maxTimeMs ?? 0) / 1000);

/** @type {Way} */
const startAgain = ({ source }) => source.may('run') && h('a', { href: '#/new' }, 'Start a new goal');

/** By cause. A plan that waits and a proven loop have views of their own.
 * @type {Record<string, { title: string, says: string, ways: Way[], asks?: string }>} */
const STOPS = {
  'idle': { title: 'Idle', says: 'The round is over, and no item waits.', ways: [resume('Do another round now')] },
  'out-of-attempts': {
    title: 'Out of attempts', says: 'No attempt passed the gate.',
    ways: [resume('Try again'), allowEdits, overrule, takeUnproven, closeLoop],
  },
  'no-progress': {
    title: 'No progress', says: 'The attempts keep failing in the same way. A hint may help.',
    ways: [resume('Try again'), allowEdits, overrule, takeUnproven, closeLoop],
  },
  'out-of-money': { title: 'Out of money', says: 'The budget is spent. The work so far is kept.', ways: [raiseMoney, takeUnproven, closeLoop] },
  'out-of-tokens': { title: 'Out of tokens', says: 'The token limit is reached. The work so far is kept.', ways: [raiseTokens, takeUnproven, closeLoop] },
  'out-of-time': { title: 'Out of time', says: 'The time limit is reached. The work so far is kept.', ways: [raiseTime, takeUnproven, closeLoop] },
  'out-of-daily-runs': { title: 'Out of runs for today', says: 'The daily limit ends at midnight, UTC.', ways: [resume('Continue'), closeLoop] },
  'needs-approval': { title: 'A plan waits', says: 'Nothing runs before it is approved.', ways: [resume('Show the plan'), closeLoop] },
  'rejected': { title: 'Rejected', says: 'The plan was rejected, and nothing ran.', ways: [startAgain] },
  'blocked': { title: 'A question for you', says: 'An agent cannot continue without a human.', asks: 'Your answer', ways: [resume('Answer and continue'), closeLoop] },
  'inconclusive': {
    title: 'Nothing proves it', says: 'The checks pass, but they passed before the work too, so they show nothing of it.',
    ways: [resume('Ask for a test'), takeUnproven, closeLoop],
  },
  'needs-acceptance': {
    title: 'Concerns to decide', says: 'The checks pass. Only you can say whether what is marked in the change below was meant.',
    ways: [acceptAll, way('Send it all back', 'run', 'resume'), closeLoop],
  },
  'branch-moved': {
    title: 'The branch has been edited', says: 'It no longer has the files that were proven.',
    ways: [way('Prove it as it is now', 'approve', 'rebase', undefined, { class: 'primary' })],
  },
  'no-verdict': { title: 'No verdict', says: 'The evaluator gave no usable answer. The work is kept.', ways: [resume('Ask it again'), takeUnproven, closeLoop] },
  'paused': { title: 'Paused', says: 'It starts nothing until it is resumed.', ways: [resume('Resume'), closeLoop] },
  'interrupted': { title: 'Interrupted', says: 'It was stopped midway. The work so far is kept.', ways: [resume('Resume'), closeLoop] },
  'closed': { title: 'Closed', says: 'It is not proven, and waits for nobody. Its work is kept.', ways: [way('Open it again', 'run', 'resume')] },
  'error': { title: 'An error stopped it', says: 'Fix the cause, and then continue.', ways: [resume('Try again'), closeLoop] },
};

/** @param {Situation} situation @param {string | undefined} question What a blocked agent said, in full. */
function stopped(situation, question) {
  const { detail: { cause, outcome, reason }, report, source, words } = situation;
  const { title, says, ways, asks } = STOPS[cause ?? 'interrupted'];
  const isSelfExplanatory = ['inconclusive', 'needs-acceptance', 'interrupted'].includes(cause ?? 'interrupted');
  const takesGuidance = source.may('run') && cause !== 'rejected' && cause !== 'branch-moved';
  const offered = ways.filter(it => !(report.items && (it === closeLoop || it === takeUnproven)));
  return h('section', { class: `card stop ${cause === 'closed' ? '' : TONES[outcome] ?? ''}` }, h('h2', {}, title),
    h('p', {}, says),
    !isSelfExplanatory && h('blockquote', {}, prose(cause === 'blocked' && question ? question : sentence(reason))),
    report.vetoes?.map(({ critique }) => [h('h3', {}, 'The evaluator says'), h('blockquote', {}, prose(critique))]),
    takesGuidance && field(asks ?? 'Guidance for the worker, if you have any', words),
    h('div', { class: 'actions' }, offered.map(it => it(situation))),
    source.may('read') && !source.may('approve') && h('p', { class: 'dim' }, 'A token with the scopes run and approve has more ways on.'));
}

/** @param {Situation} situation */
function atWork({ detail: { isPaused, waiting }, source, words }) {
  const act = (/** @type {string} */ label, /** @type {string} */ operation) => button(label, () => source.act(operation));
  const guide = () => sendGuidance(source, words);
  return h('section', { class: 'card busy' }, h('h2', {}, isPaused ? 'Pausing' : waiting ? 'Waiting' : 'At work'),
    isPaused && h('p', {}, 'It stops once this attempt has been judged.'),
    waiting && h('p', { class: 'words' }, 'It continues by itself at ', time(waiting.until), ', at no cost of attempts. ', prose(sentence(waiting.reason))),
    source.may('run') && [
      field('Guidance for later briefs', words),
      h('p', { class: 'actions' }, button('Send', guide, { class: 'primary' }), !isPaused && act('Pause', 'pause'), act('Cancel', 'cancel')),
    ]);
}

/** @param {Situation} situation */
function proven({ detail: { reason, branch, pullRequest }, report, source, words }) {
  const state = h('span', { class: 'dim', role: 'status' });
  const apply = async () => {
    await source.act('apply');
    fill(state, 'The work is in the working tree.');
  };
  const followUp = async () => {
    words.setCustomValidity(words.value.trim() ? '' : 'Say what should change.');
    if (words.reportValidity()) await source.followUp(words.value);
    words.setCustomValidity('');
  };
  const moved = report.baseMoved;
  return h('section', { class: 'card good' }, h('h2', {}, 'Proven'),
    h('p', {}, prose(sentence(reason))),
    report.case && h('pre', { tabindex: 0 }, report.case),
    branch && h('p', {}, prose(`The work is on the branch \`${branch}\`. Get it with \`git merge ${branch}\` or \`loopctl apply ${report.loop}\`.`)),
    !branch && !report.case && h('p', {}, 'The work is in the project’s folder.'),
    moved && h('p', {}, h('code', {}, moved.branch), ` has gained ${counted(moved.commits, 'commit')} since.`),
    pullRequest && h('p', {}, 'Its pull request: ', /^https?:/.test(pullRequest) ? h('a', { href: pullRequest, rel: 'noreferrer' }, pullRequest) : pullRequest),
    branch && source.may('approve') && h('p', { class: 'actions' },
      button('Apply to the working tree', apply),
      button(pullRequest ? 'Push again' : 'Push and open a pull request', () => source.act('deliver')),
      moved && button('Rebase and prove again', () => source.act('rebase')),
      state),
    source.may('run') && [
      field('A comment, which starts a follow-up that builds on this work', words),
      h('p', { class: 'actions' }, button('Start the follow-up', followUp)),
    ]);
}

/** A plain loop has no report, and its own executor does the work. @param {Detail} detail @param {Source} source */
function plainLoop({ outcome, reason, needs, isPaused }, source) {
  const [label, operation] = isPaused ? ['Resume', 'resume'] : ['Pause', 'pause'];
  return card(sentence(outcome.replace('-', ' ')).slice(0, -1),
    bullets(needs.map(prose)) || h('p', {}, prose(sentence(reason))),
    source.may('run') && outcome !== 'completed' && h('p', { class: 'actions' }, button(label, () => source.act(operation))));
}
