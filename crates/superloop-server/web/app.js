// Which page to show.

const [main, nav] = ['main', 'nav'].map(tag => /** @type {HTMLElement} */ (document.querySelector(tag)));
let leaving = new AbortController();

/** @param {string} loop @param {Session} session @param {AbortSignal} signal */
function followLoop(loop, session, signal) {
  const refresh = async () => {
    const detail = /** @type {Detail} */ (await get(loop));
    const { runs } = detail.report ? /** @type {{ runs: Run[] }} */ (await get(`${loop}/runs`)) : { runs: [] };
    if (!signal.aborted) draw(detail, runs);
    return detail.sequence;
  };
  const draw = loopPage(main, {
    attempt: run => get(`${loop}/runs/${run}`),
    change: () => get(`${loop}/change`),
    receipt: () => get(`${loop}/receipt`),
    may: scope => session.token.scopes.includes(scope),
    act: async (operation, input = {}) => { await post(`${loop}/${operation}`, input); await refresh(); },
    followUp: async goal => {
      const { id } = await post('loops', { outline: { goal }, after: decodeURIComponent(loop.slice('loops/'.length)), plan: false });
      drafts.clear();
      location.hash = `#/loops/${encodeURIComponent(id)}`;
    },
  });
  return repeat(signal, async () => { await nextEvent(loop, await refresh(), signal); await sleep(300); });
}

/** @param {AbortSignal} signal */
async function visit(signal) {
  const session = /** @type {Session} */ (await get('session'));
  if (signal.aborted) return;
  fill(nav, h('a', { href: '#/' }, 'Loops'), session.token.scopes.includes('run') && h('a', { href: '#/new' }, 'New goal'),
    button('Sign out', async () => { sessionStorage.clear(); tabs.postMessage({ signsOut: true }); route(); }));
  main.focus();
  const loop = location.hash.match(/^#\/(loops\/\w[\w.%-]*)$/)?.[1];
  if (loop) return followLoop(loop, session, signal);
  if (location.hash === '#/new') return fill(main, newGoal(session));
  const list = h('div');
  fill(main, list);
  return repeat(signal, async () => {
    const { loops } = /** @type {{ loops: Summary[] }} */ (await get('loops'));
    update(list, loops, () => home(loops));
    await sleep(2000);
  });
}

async function route() {
  const token = location.hash.match(/^#token=([\w-]+)$/)?.[1];
  if (token) {
    sessionStorage.setItem('token', token);
    history.replaceState(null, '', '#/');
  }
  leaving.abort();
  [leaving, document.title] = [new AbortController(), 'SuperLoop'];
  complain();
  const askForToken = () => [fill(nav), fill(main, signIn(route))];
  if (!sessionStorage.getItem('token')) return void askForToken();
  await visit(leaving.signal).catch(error => {
    if (isRefusal(error, 'not-found')) return fill(main, notice('No such loop', 'It may have been deleted, or its address mistyped.'));
    complain(error);
    if (isRefusal(error, 'unauthorized')) askForToken();
  });
}

/** @param {Frozen} frozen */
function showFrozen(frozen) {
  if ('verification' in frozen) return fill(main, verificationPage(frozen.verification, frozen.change));
  const { detail, runs, attempts, change, receipt } = frozen;
  const source = { attempt: async (/** @type {string} */ run) => attempts[run], change: async () => change, receipt: async () => receipt };
  loopPage(main, { ...source, may: () => false, act: async () => {}, followUp: async () => {} })(detail, runs);
}

const frozen = document.querySelector('#frozen')?.textContent;
if (frozen) {
  showFrozen(JSON.parse(frozen));
} else {
  addEventListener('hashchange', route);
  shareToken(route);
  route();
}
