// The approval screen: all that approving a plan would allow.

/** Whole, since it is what will run. @param {string[] | undefined} scripts */
const commands = scripts => !!scripts?.length && scripts.map(script => h('pre', { class: 'command' }, exact(script)));

/** @param {string[] | undefined} names */
const codes = names => !!names?.length && names.map(name => [h('code', {}, exact(name)), ' ']);

/** @param {PlannedPart} part */
function plannedPart({ id, objective, role, after, skills, verify, criteria, artifacts }) {
  return [
    h('strong', {}, id), !!after?.length && ` (after ${after.join(', ')})`, role && `, by the ${role}`, `: ${objective}`,
    commands(verify),
    criteria?.map(criterion => h('p', {}, `Must: ${criterion}`)),
    !!artifacts?.length && h('p', {}, 'Makes: ', codes(artifacts)),
    !!skills?.length && h('p', {}, 'Skills: ', codes(skills)),
  ];
}

/** @param {Plan} plan @param {Detail} detail */
function planFacts(plan, { estimate, project }) {
  const { maxUsd, maxTokens, maxTimeMs } = plan.limits;
  const limits = [
    `${counted(plan.attempts, 'attempt')} for each Part`, maxUsd ? dollars(maxUsd) : 'no money limit',
    maxTokens && counted(maxTokens, 'token'), maxTimeMs ? duration(maxTimeMs) : 'no time limit',
  ];
  return facts([
    ['Warning', plan.advice && h('strong', {}, `${plan.advice.kind}: ${plan.advice.reason}`)],
    ['Questions', bullets(plan.questions?.map(prose))],
    ['Goal', plan.goal],
    ['Project', codes([project])],
    ['Parts', bullets(plan.parts?.map(plannedPart))],
    ['Setup', commands(plan.setup)],
    ['Checks', commands(plan.verify)],
    ['Hidden', plan.hiddenChecks > 0 && counted(plan.hiddenChecks, 'check')],
    ['Criteria', bullets(plan.criteria?.map(prose))],
    ['Not goals', bullets(plan.nonGoals)],
    ['Decisions', bullets(plan.decisions?.map(prose))],
    ['Guidance', bullets(plan.guidance)],
    ['Read first', codes(plan.context)],
    ['Skills', codes(plan.skills)],
    ['Assumes', bullets(plan.assumptions?.map(prose))],
    ['Risks', bullets(plan.risks?.map(prose))],
    ['Copies', codes(plan.copy)],
    ['May edit', codes(plan.allowEdit)],
    ['May fail', codes(plan.knownFailures)],
    ['Protected', ['The tests’ configuration and scripts, ', codes(plan.protected)]],
    ['Worker', prose(plan.workers.join(', '))],
    ['Review', plan.reviewed ? 'An evaluator judges the work, and can veto it.' : 'None: the checks decide.'],
    ['Limits', limits.filter(Boolean).join(', ')],
    ['Estimate', estimate && `${dollars(estimate.leastUsd)} to ${dollars(estimate.mostUsd)}, by ${counted(estimate.loops, 'earlier loop')}`],
    ['Digest', codes([plan.sha256])],
  ]);
}

/** @param {Plan} plan @param {Situation} situation */
function approval(plan, situation) {
  const { detail, source, words } = situation;
  const digest = plan.sha256;
  const revise = async () => {
    if (!words.value.trim()) throw new Error('Say what should change');
    await source.act('answer', { text: words.value });
    words.value = '';
  };
  return h('section', { class: 'card waiting' }, h('h2', {}, `The plan waits for approval (revision ${plan.revision})`),
    planFacts(plan, detail),
    source.may('run') && field('Answers, or what should change. If you approve, the workers get this as guidance.', words),
    h('p', { class: 'actions' },
      source.may('approve') && button('Approve and run', () => actWithGuidance(situation, 'approve', { digest }), { class: 'primary' }),
      plan.revisable && source.may('run') && button('Send to the planner', revise),
      source.may('approve') && button('Reject', () => actWithGuidance(situation, 'reject', { digest }))),
    !source.may('approve') && h('p', { class: 'dim' }, 'Approving it takes a token with the scope approve.'));
}
