// The list of loops, and the forms that come before a loop.

/** @param {Summary} loop */
function loopRow({ id, goal, outcome, cause, needs, parts, partsPassed, attempts, costUsd, updatedAt }) {
  const figures = [id, parts > 0 && `${partsPassed} of ${counted(parts, 'Part')}`, counted(attempts, 'attempt'), dollars(costUsd)];
  const stop = needs.length > 0 && STOPS[cause ?? ''];
  const gists = stop ? [`${stop.title}. ${stop.says}`] : needs;
  return h('a', { class: 'loop', href: `#/loops/${encodeURIComponent(id)}` },
    h('strong', {}, goal || id), badge(cause === 'closed' ? cause : outcome),
    gists.map(gist => h('span', { class: 'gist' }, prose(gist))),
    h('span', { class: 'dim' }, figures.filter(Boolean).join(' · '), updatedAt && [' · ', time(updatedAt)]));
}

/** @param {Summary[]} loops */
function home(loops) {
  const [waiting, others] = [true, false].map(waits => loops.filter(loop => loop.needs.length > 0 === waits));
  return [
    h('h1', {}, 'Loops'),
    h('section', { class: `card ${waiting.length ? 'waiting' : ''}` }, h('h2', {}, 'Needs a human'),
      waiting.length ? waiting.map(loopRow) : h('p', { class: 'dim' }, loops.length ? 'Nothing does.' : 'There are no loops yet.')),
    others.length > 0 && card('The rest', others.map(loopRow)),
  ];
}

/** @param {string} title @param {string} text */
const notice = (title, text) => [h('h1', {}, title), h('p', {}, text, ' ', h('a', { href: '#/' }, 'See all loops.'))];

/** The server words its errors for the command line. @param {unknown} error */
function forTheForm(error) {
  const lacksProof = error instanceof Refusal && error.message.includes('--verify');
  return lacksProof ? new Error('Give at least one check, as this server has no planner to propose any') : error;
}

/** @param {Session} session */
function newGoal({ roots, token }) {
  if (!token.scopes.includes('run')) return notice('New goal', 'This token may only read.');
  const goal = h('textarea', { required: true, rows: 3 });
  const checks = h('textarea', { rows: 2, class: 'mono', placeholder: 'cargo test' });
  const project = h('input', { value: roots[0], list: 'roots', required: true });
  const attempts = h('input', { type: 'number', min: 1, placeholder: 3 });
  const usd = h('input', { type: 'number', min: 0.01, step: 'any' });
  const question = h('div', { role: 'status' });
  project.addEventListener('input', () => fill(question));

  const start = async (/** @type {boolean} */ mustExist) => {
    if (!goal.value.trim()) throw new Error('Say what the goal is');
    const verify = checks.value.split('\n').filter(line => line.trim());
    const limits = { maxAttempts: attempts.valueAsNumber || undefined, maxUsd: usd.valueAsNumber || undefined };
    const input = { outline: { goal: goal.value, verify }, project: project.value, limits, mustExist, plan: verify.length ? false : undefined };
    try {
      location.hash = `#/loops/${encodeURIComponent((await post('loops', input)).id)}`;
    } catch (error) {
      if (!isRefusal(error, 'no-project')) throw forTheForm(error);
      fill(question, h('p', {}, 'There is no folder ', h('code', {}, project.value), '. Is it a new project?'),
        h('p', {}, button('Create it and start', () => start(false))));
    }
  };
  const label = token.scopes.includes('approve') ? 'Start' : 'Ask for approval';
  return [h('h1', {}, 'New goal'), h('section', { class: 'card' }, form(submit(label, { class: 'primary' }), () => start(true),
    field('Goal', goal),
    field('Checks that prove it, one command on each line. With none, a planner proposes them.', checks),
    field('Project', project), h('datalist', { id: 'roots' }, roots.map(root => h('option', { value: root }))), question,
    h('div', { class: 'actions' }, field('Attempts for each Part', attempts), field('Budget in dollars', usd))))];
}

/** @param {() => Promise<void>} then */
function signIn(then) {
  const token = h('input', { type: 'password', required: true, autocomplete: 'off', pattern: '\\s*[\\w\\-]+\\s*' });
  return [h('h1', {}, 'Sign in'), h('section', { class: 'card' },
    h('p', {}, 'To get a token, run ', h('code', {}, 'loopctl token create NAME --scope read,run,approve'), '.'),
    form(submit('Sign in', { class: 'primary' }), async () => { sessionStorage.setItem('token', token.value.trim()); then(); }, field('Token', token)))];
}
