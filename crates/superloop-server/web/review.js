// The change, with what the tests pin and each concern marked on its lines.

/** @type {Record<string, { label: string, tone: string, urgency: number }>} */
const PINNING = {
  'pinned': { label: 'pinned by tests', tone: 'good', urgency: 0 },
  'not-checked': { label: 'not checked', tone: 'plain', urgency: 1 },
  'not-pinned': { label: 'not pinned', tone: 'bad', urgency: 2 },
};

/** @param {string | undefined} place */
function placeOf(place) {
  const [, path, line] = place?.match(/^(.*):(\d+)$/) ?? [];
  return { path: path ?? place, line: Number(line ?? 0) };
}

/** @param {PinnedFunction} pinned @returns {Mark} */
function pinningMark({ name, place, lastLine, status, reason }) {
  const { label, tone, urgency } = PINNING[status] ?? PINNING['not-checked'];
  const note = () => h('p', { class: `note ${tone}` },
    h('span', { class: `badge ${tone}` }, label), ' ', h('code', {}, name), reason && [': ', prose(reason)]);
  return { ...placeOf(place), lastLine, label, tone, urgency, note };
}

/** @param {Concern} concern @param {Rulings | null} rulings @returns {Mark} */
function concernMark(concern, rulings) {
  const { message, place, files, before, after, dispute, accepted } = concern;
  const version = (/** @type {string} */ title, /** @type {string} */ kind, /** @type {string | undefined} */ text) =>
    text && [h('h3', {}, title), h('pre', { class: kind, tabindex: 0 }, text)];
  const label = accepted ? 'accepted concern' : 'concern';
  const tone = accepted ? 'plain' : 'waiting';
  const note = () => h('div', { class: `note concern ${tone}` },
    h('p', {}, h('span', { class: `badge ${tone}` }, label), ' ', prose(message)),
    version('Before', 'removed', before), version('After', 'added', after),
    dispute && h('p', {}, 'The worker disputes it: ', prose(dispute)),
    accepted && h('p', { class: 'dim' }, 'Accepted by ', prose([accepted.by, accepted.reason].filter(Boolean).join(': '))),
    !accepted && rulings?.controls(concern));
  return { ...placeOf(place ?? files[0]), label, tone, urgency: accepted ? 3 : 4, needsDecision: !accepted, note };
}

/** Answers to the open concerns are sent together: once all are accepted, or as soon as one is sent back.
 * @param {Situation} situation @returns {Rulings} */
function rulingsOn(situation) {
  const { tree, concerns } = situation.report;
  /** @type {Map<string, { id: string, accept: boolean, reason?: string }>} */
  const answers = new Map();
  const open = concerns.filter(concern => !concern.accepted);
  const send = () => {
    // The comments on these travel with their rulings.
    for (const id of answers.keys()) drafts.delete(`concern ${id}`);
    return actWithGuidance(situation, 'accept-risk', { tree, rulings: [...answers.values()] });
  };
  return {
    controls({ id }) {
      const comment = draft(`concern ${id}`, { required: true, rows: 2 });
      const state = h('span', { class: 'dim', role: 'status' });
      const accept = async () => {
        answers.set(id, { id, accept: true, reason: comment.value.trim() || undefined });
        if (answers.size === open.length) return send();
        fill(state, `Not sent yet: decide the other ${counted(open.length - answers.size, 'concern')} too.`);
      };
      const sendBack = async () => {
        answers.set(id, { id, accept: false, reason: comment.value });
        await send();
      };
      return form([button('Accept', accept, { class: 'primary' }), submit('Send back'), state], sendBack,
        field('A comment, which the worker gets if you send it back', comment));
    },
  };
}

/** @param {Findings} findings @param {Patch | null} patch @param {Rulings | null} rulings */
function changeView({ concerns, pinning }, patch, rulings) {
  const marks = [...concerns.map(concern => concernMark(concern, rulings)), ...(pinning?.functions ?? []).map(pinningMark)];
  return card('The change', pinning && h('p', {}, prose(pinning.summary), '.'), diff(patch, marks));
}

/** @param {[string, string[]][]} lists */
const titledLists = lists => lists.map(([title, items]) => items.length > 0 && [h('h3', {}, title), bullets(items.map(prose))]);

/** The page of `loopctl verify --html`. @param {Verification} verification @param {Patch | null} patch */
function verificationPage(verification, patch) {
  const { outcome, reason, base, commit, failures, output, established, notChecked } = verification;
  document.title = `${outcome.replace('-', ' ')} · SuperLoop`;
  return [
    h('h1', {}, commit ? `Commit ${commit.slice(0, 12)}` : 'Uncommitted work'),
    h('p', {}, badge(outcome), ' ', h('span', { class: 'dim' }, `compared with ${base.slice(0, 12)}`)),
    h('section', { class: `card ${TONES[outcome] ?? ''}` }, h('h2', {}, 'The verdict'),
      h('p', {}, prose(sentence(reason))), bullets(failures.slice(1).map(prose)), output && h('pre', { tabindex: 0 }, output)),
    changeView(verification, patch, null),
    card('Assurance', titledLists([['Established', established], ['Not checked', notChecked]])),
  ];
}
