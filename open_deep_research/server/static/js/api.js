export class ApiError extends Error {
  /** `status` is 0 if the server was not reached. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function send(path, options) {
  let response;
  try {
    response = await fetch(`/api${path}`, options);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new ApiError("The server cannot be reached. Is odr serve still running?", 0);
  }
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new ApiError(typeof detail === "string" ? detail : `The server answered ${response.status}.`, response.status);
}

async function request(path, options) {
  const response = await send(path, options);
  return response.status === 204 ? null : response.json();
}

export const get = (path, signal) => request(path, { signal });
export const remove = (path) => request(path, { method: "DELETE" });
export const runPath = (id) => `/research/${encodeURIComponent(id)}`;
export const signIn = (token) => request("/session", { method: "POST", headers: { Authorization: `Bearer ${token}` } });

export const post = (path, body) => withBody("POST", path, body);
export const patch = (path, body) => withBody("PATCH", path, body);

function withBody(method, path, body) {
  const json = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return request(path, { method, ...json });
}

export function upload(file) {
  const body = new FormData();
  body.append("file", file);
  return request("/uploads", { method: "POST", body });
}

const RETRY_MS = 1500;

/** Server-sent messages, a chunk at a time. An EventSource would spend a task on each, and hide the status. */
async function* messages(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const parse = (block) => [/^event: ?(.*)/m.exec(block)?.[1], /(?:^|\n)data: ?([^\n]*)/.exec(block)?.[1]];
  let rest = "";
  for (;;) {
    const { value } = await reader.read().catch(() => ({}));
    if (value === undefined) return;
    const blocks = (rest + value).split("\n\n");
    rest = blocks.pop();
    yield blocks.map(parse).filter(([, data]) => data);
  }
}

/** Hands over each event once, in order, through lost connections. Resolves when the stream ends. */
export async function follow(id, { signal, onEvent, onState, onConnection }) {
  let after = 0;
  for (;;) {
    try {
      const response = await send(`${runPath(id)}/stream?after=${after}`, { signal });
      onConnection?.(true);
      for await (const batch of messages(response)) {
        signal.throwIfAborted();
        for (const [name, data] of batch) {
          if (name === "end") return;
          const message = JSON.parse(data);
          if (name === "state") onState?.(message.state);
          if (name) continue;
          after = message.seq;
          onEvent(message);
        }
      }
    } catch (error) {
      if (error.status !== 0 && !(error.status >= 500)) throw error;
    }
    signal.throwIfAborted();
    onConnection?.(false);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
