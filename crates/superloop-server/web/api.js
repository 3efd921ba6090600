// The server. The token is kept by the open tabs alone, and travels only in a header.

class Refusal extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error @param {string} code */
const isRefusal = (error, code) => error instanceof Refusal && error.code === code;

const tabs = new BroadcastChannel('token');

/** Gives the token to any new tab that asks, and signs out with the others. @param {() => void} onChange */
function shareToken(onChange) {
  tabs.addEventListener('message', ({ data }) => {
    const token = sessionStorage.getItem('token');
    if (data.asks && token) tabs.postMessage({ token });
    if (data.token && !token) sessionStorage.setItem('token', data.token);
    if (data.signsOut) sessionStorage.clear();
    if (sessionStorage.getItem('token') !== token) onChange();
  });
  tabs.postMessage({ asks: true });
}

/** @param {string} path @param {RequestInit} options */
async function request(path, options = {}) {
  const headers = { ...options.headers, authorization: `Bearer ${sessionStorage.getItem('token')}` };
  const response = await fetch(`v1/${path}`, { ...options, headers }).catch(() => {
    throw new Error('The server cannot be reached. See that `loopctl serve` still runs.');
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: { message: `The server answered ${response.status}.` } }));
  throw new Refusal(error.code, response.status === 401 ? 'The token is unknown, or has been revoked.' : error.message);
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
      if (isRefusal(error, 'unauthorized') || isRefusal(error, 'not-found')) throw error;
      complain(error);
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
