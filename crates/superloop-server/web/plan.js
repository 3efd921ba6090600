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

/** @param {Plan} plan @param {Detail} detail @param {Source} source */
function approval(plan, { estimate, project }, source) {
  const [{ maxUsd, maxTokens, maxTimeMs }, digest] = [plan.limits, plan.sha256];
  const limits = [
    `${counted(plan.attempts, 'attempt')} for each Part`, maxUsd ? dollars(maxUsd) : 'no money limit',
    maxTokens && counted(maxTokens, 'token'), maxTimeMs ? duration(maxTimeMs) : 'no time limit',
  ];
  const changes = h('textarea', { required: true, rows: 2 });
  return h('section', { class: 'card waiting' }, h('h2', {}, `The plan waits for approval (revision ${plan.revision})`),
    facts([
      ['Warning', plan.advice && h('strong', {}, `${plan.advice.kind}: ${plan.advice.reason}`)],
      ['Questions', bullets(plan.questions)],
      ['Goal', plan.goal],
      ['Project', codes([project])],
      ['Parts', bullets(plan.parts?.map(plannedPart))],
      ['Setup', commands(plan.setup)],
      ['Checks', commands(plan.verify)],
      ['Hidden', plan.hiddenChecks > 0 && counted(plan.hiddenChecks, 'check')],
      ['Criteria', bullets(plan.criteria)],
      ['Not goals', bullets(plan.nonGoals)],
      ['Decisions', bullets(plan.decisions)],
      ['Guidance', bullets(plan.guidance)],
      ['Read first', codes(plan.context)],
      ['Skills', codes(plan.skills)],
      ['Assumes', bullets(plan.assumptions)],
      ['Risks', bullets(plan.risks)],
      ['Copies', codes(plan.copy)],
      ['May edit', codes(plan.allowEdit)],
      ['May fail', codes(plan.knownFailures)],
      ['Protected', ['The tests’ configuration and scripts, ', codes(plan.protected)]],
      ['Worker', plan.workers.join(', ')],
      ['Review', plan.reviewed ? 'An evaluator judges the work, and can veto it.' : 'None: the checks decide.'],
      ['Limits', limits.filter(Boolean).join(', ')],
      ['Estimate', estimate && `${dollars(estimate.leastUsd)} to ${dollars(estimate.mostUsd)}, by ${counted(estimate.loops, 'earlier loop')}`],
      ['Digest', codes([digest])],
    ]),
    source.may('approve')
      ? h('p', { class: 'actions' },
        button('Approve and run', () => source.act('approve', { digest }), { class: 'primary' }),
        button('Reject', () => source.act('reject', { digest })))
      : h('p', { class: 'dim' }, 'Approving it takes a token with the scope approve.'),
    plan.revisable && source.may('run') &&
      form('Send to the planner', () => source.act('answer', { text: changes.value }), field('Answers, or what should change', changes)));
}
