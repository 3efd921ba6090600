// The server. The token stays in this tab, and travels only in a header.

class Unauthorized extends Error {}

/** @param {string} path @param {RequestInit} options */
async function request(path, options = {}) {
  const headers = { ...options.headers, authorization: `Bearer ${sessionStorage.getItem('token')}` };
  const response = await fetch(`v1/${path}`, { ...options, headers });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: { message: `The server answered ${response.status}.` } }));
  throw response.status === 401 ? new Unauthorized('The token is unknown, or has been revoked.') : new Error(error.message);
}

/** @template T @param {string} path @returns {Promise<T>} */
const get = async path => (await request(path)).json();

/** @param {string} path @param {object} input @returns {Promise<Summary>} */
const post = async (path, input) =>
  (await request(path, { method: 'POST', body: JSON.stringify(input), headers: { 'content-type': 'application/json' } })).json();

/** @param {number} millis */
const sleep = millis => new Promise(wake => setTimeout(wake, millis));

/** Runs `step` again and again while the page is shown, through any restart of the server.
 * @param {AbortSignal} signal @param {() => Promise<unknown>} step */
async function repeat(signal, step) {
  for (let hasFailed = false; !signal.aborted;) {
    try {
      await step();
      if (hasFailed) complain();
      hasFailed = false;
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Unauthorized) throw error;
      complain(error instanceof TypeError ? new Error('The server cannot be reached. Trying again…') : error);
      hasFailed = true;
      await sleep(2000);
    }
  }
}

/** Waits for the event after this one. A killed engine has none, so it waits five seconds at most.
 * @param {string} loop @param {number | null} sequence @param {AbortSignal} signal */
async function nextEvent(loop, sequence, signal) {
  const done = new AbortController();
  const options = { headers: { 'last-event-id': String(sequence) }, signal: AbortSignal.any([signal, done.signal]) };
  const event = async () => (await request(`${loop}/stream`, options)).body?.getReader().read();
  await Promise.race([sleep(5000), ...sequence === null ? [] : [event()]]).finally(() => done.abort());
}
