// Talking to the worker.

const SILENCE_MS = 10_000; // the worker sends an event twice a second
const RETRY_MS = 1000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const rememberToken = (token) => sessionStorage.setItem("token", token);

async function request(path, parameters, signal) {
  const token = sessionStorage.getItem("token");
  // A header holds bytes, not characters.
  const bytes = token && String.fromCharCode(...new TextEncoder().encode(token));
  const headers = token ? { Authorization: `Bearer ${bytes}` } : {};
  const response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, { headers, signal });
  if (!response.ok) throw new Refusal(response.status, (await response.json()).error);
  return response;
}

export async function get(path, parameters = {}) {
  return (await request(path, parameters, AbortSignal.timeout(60_000))).json();
}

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
      const { body } = await request("events", {}, connection.signal);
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
