// Talking to the worker.

const SILENCE_MS = 5000; // the worker sends an event twice a second
const RETRY_MS = 1000;
const ANSWER_MS = 30_000;

const queries = new Set(); // a controller for each that is unanswered

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Whether an error is the network's. */
export const isLoss = (error) => error instanceof Lost;

class Lost extends Error {}

export const rememberToken = (token) => sessionStorage.setItem("token", token);

async function request(path, options) {
  const token = sessionStorage.getItem("token");
  // A header holds bytes, not characters.
  const bytes = token && String.fromCharCode(...new TextEncoder().encode(token));
  const headers = token ? { Authorization: `Bearer ${bytes}` } : {};
  const response = await fetch(`api/${path}`, { ...options, headers, cache: "no-store" });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({})); // a proxy's answer is not JSON
  throw error ? new Refusal(response.status, error) : new Lost(`status ${response.status}`);
}

async function answer(path, options, controller) {
  const timer = setTimeout(() => controller.abort(), ANSWER_MS);
  try {
    return await (await request(path, { ...options, signal: controller.signal })).json();
  } catch (error) {
    throw error instanceof Refusal ? error : new Lost(error.message);
  } finally {
    clearTimeout(timer);
  }
}

export function get(path, parameters = {}) {
  const controller = new AbortController();
  queries.add(controller);
  return answer(`${path}?${new URLSearchParams(parameters)}`, {}, controller).finally(() => queries.delete(controller));
}

export const post = (path, body) => answer(path, { method: "POST", body: JSON.stringify(body) }, new AbortController());

/** Follow the worker's events for ever. EventSource will not do, as it cannot send a token. */
export async function listen(onWorker, onLoss) {
  for (;;) {
    const connection = new AbortController();
    let watchdog;
    const expectMore = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => connection.abort(), SILENCE_MS);
    };
    try {
      expectMore();
      const { body } = await request("events", { signal: connection.signal });
      const reader = body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = ""; ; expectMore()) {
        const { value, done } = await reader.read();
        if (done) throw new Error("the worker has stopped");
        const events = (rest + value).split("\n\n");
        rest = events.pop();
        const newest = events.findLast((event) => event.startsWith("event: worker\n"));
        if (newest) onWorker(JSON.parse(newest.slice(newest.indexOf("{"))));
        // A browser has six connections to a host, which tabs in the background would use up.
        if (document.hidden) break;
      }
    } catch (error) {
      for (const query of queries) query.abort(); // or the page would wait on them once it is back
      await onLoss(error);
    }
    clearTimeout(watchdog);
    connection.abort();
    await new Promise((resume) => {
      if (document.hidden) document.addEventListener("visibilitychange", resume, { once: true });
      else setTimeout(resume, RETRY_MS);
    });
  }
}
