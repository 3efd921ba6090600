// The list of loops, and the forms that come before a loop.

/** @param {Summary} loop */
function loopRow({ id, goal, outcome, needs, parts, partsPassed, attempts, costUsd, updatedAt }) {
  const figures = [id, parts > 0 && `${partsPassed} of ${counted(parts, 'Part')}`, counted(attempts, 'attempt'), dollars(costUsd)];
  return h('a', { class: 'loop', href: `#/loops/${encodeURIComponent(id)}` },
    h('strong', {}, goal || id), badge(outcome),
    needs.map(need => h('span', { class: 'gist' }, prose(need))),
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

/** @param {Session} session */
function newGoal({ roots, token }) {
  const [goal, checks] = [h('textarea', { required: true, rows: 3 }), h('textarea', { rows: 2, class: 'mono', placeholder: 'cargo test' })];
  const project = h('input', { value: roots[0], list: 'roots', required: true });
  const [attempts, usd] = [h('input', { type: 'number', min: 1, placeholder: 3 }), h('input', { type: 'number', min: 0.01, step: 'any' })];
  const start = async () => {
    const outline = { goal: goal.value, verify: checks.value.split('\n').filter(line => line.trim()) };
    const limits = { maxAttempts: attempts.valueAsNumber || undefined, maxUsd: usd.valueAsNumber || undefined };
    location.hash = `#/loops/${encodeURIComponent((await post('loops', { outline, project: project.value, limits })).id)}`;
  };
  return [h('h1', {}, 'New goal'), h('section', { class: 'card' }, form(token.scopes.includes('approve') ? 'Start' : 'Ask for approval', start,
    field('Goal', goal),
    field('Checks that prove it, one command on each line. With none, a planner proposes them.', checks),
    field('Project', project), h('datalist', { id: 'roots' }, roots.map(root => h('option', { value: root }))),
    h('div', { class: 'actions' }, field('Attempts for each Part', attempts), field('Budget in dollars', usd))))];
}

/** @param {() => Promise<void>} then */
function signIn(then) {
  const token = h('input', { type: 'password', required: true, autocomplete: 'off', pattern: '\\s*[\\w\\-]+\\s*' });
  return [h('h1', {}, 'Sign in'), h('section', { class: 'card' },
    h('p', {}, 'To get a token, run ', h('code', {}, 'loopctl token create NAME --scope read,run,approve'), '.'),
    form('Sign in', async () => { sessionStorage.setItem('token', token.value.trim()); then(); }, field('Token', token)))];
}
