export class ApiError extends Error {
  /** `status` is 0 if the server was not reached. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function request(path, options) {
  let response;
  try {
    response = await fetch(`/api${path}`, options);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new ApiError("The server cannot be reached. Is odr serve still running?", 0);
  }
  if (response.ok) return response.status === 204 ? null : response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw new ApiError(typeof detail === "string" ? detail : `The server answered ${response.status}.`, response.status);
}

export const get = (path, signal) => request(path, { signal });
export const runPath = (id) => `/research/${encodeURIComponent(id)}`;
export const signIn = (token) => request("/session", { method: "POST", headers: { Authorization: `Bearer ${token}` } });

export function post(path, body) {
  const json = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return request(path, { method: "POST", ...json });
}

export function upload(file) {
  const body = new FormData();
  body.append("file", file);
  return request("/uploads", { method: "POST", body });
}

const RETRY_MS = 1500;

/** Hands over each event after `after` once, in order, through lost connections. Resolves when the stream ends. */
export function follow(id, { after = 0, signal, onEvent, onState, onConnection }) {
  return new Promise((resolve, reject) => {
    let source;
    signal.addEventListener("abort", () => {
      source?.close();
      reject(signal.reason);
    });

    function connect() {
      signal.throwIfAborted();
      source = new EventSource(`/api${runPath(id)}/stream?after=${after}`);
      source.onopen = () => onConnection?.(true);
      source.onmessage = (message) => {
        const event = JSON.parse(message.data);
        after = event.seq;
        onEvent(event);
      };
      source.addEventListener("state", (message) => onState?.(JSON.parse(message.data).state));
      source.addEventListener("end", () => {
        source.close();
        resolve();
      });
      source.onerror = () => {
        source.close();
        onConnection?.(false);
        setTimeout(reconnect, RETRY_MS);
      };
    }

    // An EventSource never says why it failed, so ask: a run that is gone is not worth waiting for.
    async function reconnect() {
      try {
        await get(runPath(id), signal);
        connect();
      } catch (error) {
        if (error.status === 0 || error.status >= 500) setTimeout(reconnect, RETRY_MS);
        else reject(error);
      }
    }

    connect();
  });
}
