// What a loop has spent, turn by turn, against its budget.

const CHART = { width: 340, height: 110 };

/** In dollars if there is a price or a budget, or else in tokens, or else in time.
 * @param {Detail} detail @param {LoopReport} report @param {Run[]} runs */
function spend({ costUsd, limits }, { tokens, elapsedMs }, runs) {
  const moments = runs.flatMap(run => run.moments).sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  const ended = runs.flatMap(run => run.endedAt ? [Date.parse(run.endedAt) - Date.parse(run.startedAt)] : []);
  // Runs may overlap, so each gets its share of the time that has passed.
  const share = elapsedMs / (ended.reduce((sum, millis) => sum + millis, 0) || 1);
  const prices = moments.flatMap(it => it.costUsd ?? []);
  const known = costUsd ?? prices.reduce((sum, usd) => sum + usd, 0);
  const isMoney = !!(known || limits?.maxUsd);
  const { steps, total, limit, words } =
    isMoney ? { steps: prices, total: known, limit: limits?.maxUsd, words: dollars }
    : tokens ? { steps: moments.flatMap(it => it.tokens ?? []), total: tokens, limit: limits?.maxTokens, words: (/** @type {number} */ n) => counted(n, 'token') }
    : { steps: ended.map(millis => millis * share), total: elapsedMs, limit: limits?.maxTimeMs, words: duration };

  const y = (/** @type {number} */ amount) => CHART.height - amount / (Math.max(total, limit ?? 0) || 1) * (CHART.height - 18);
  const width = CHART.width / Math.max(steps.length, 6);
  let sum = 0;
  const bars = steps.map((step, index) => {
    sum += step;
    return svg('rect', { class: 'bar', x: index * width, width: width * 0.8, y: y(sum), height: CHART.height - y(sum) },
      svg('title', {}, `${words(step)}, making ${words(sum)}`));
  });
  const caption = `${words(total)} ${limit ? `of ${words(limit)}` : 'with no limit'}`;
  return card('Spend',
    h('p', {}, h('strong', {}, caption), costUsd === null && (isMoney ? ', and what has yet to be reported' : '; the cost is unknown')),
    steps.length > 0 && svg('svg', { class: 'chart', viewBox: `0 0 ${CHART.width} ${CHART.height + 18}`, role: 'img', 'aria-label': caption },
      bars,
      !!limit && [
        svg('path', { class: 'limit', d: `M0 ${y(limit)}H${CHART.width}` }),
        svg('text', { x: 0, y: y(limit) - 5 }, `budget ${words(limit)}`),
      ],
      svg('path', { class: 'edge', d: `M0 ${CHART.height}H${CHART.width}` }),
      svg('text', { x: 0, y: CHART.height + 15 }, `the total after each ${isMoney || tokens ? 'turn of an agent' : 'run'}`)));
}
