import { chosenGroup } from "./address.js";

export class ApiError extends Error {
  /** `status` is 0 if the server was not reached. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

let refusalListener;

/** Calls `listener` whenever a request in a group finds that nobody is signed in. */
export function onSignedOut(listener) {
  refusalListener = listener;
}

/** The address of a route in this tab's group. It is in the query, so that it also holds for a link. */
export function apiAddress(path) {
  const group = chosenGroup();
  return `/api${path}${group ? `${path.includes("?") ? "&" : "?"}${new URLSearchParams({ group })}` : ""}`;
}

async function fetchOk(address, options) {
  let response;
  try {
    response = await fetch(address, options);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new ApiError("The server cannot be reached. Is odr serve still running?", 0);
  }
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new ApiError(typeof detail === "string" ? detail : `The server answered ${response.status}.`, response.status);
}

const send = (path, options) =>
  fetchOk(apiAddress(path), options).catch((error) => {
    if (error.status === 401) refusalListener?.();
    throw error;
  });
const content = (response) => (response.status === 204 ? null : response.json());
const request = (path, options) => send(path, options).then(content);
const json = (body) => body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };

export const get = (path, signal) => request(path, { signal });
export const remove = (path) => request(path, { method: "DELETE" });
export const post = (path, body) => request(path, { method: "POST", ...json(body) });
export const put = (path, body) => request(path, { method: "PUT", ...json(body) });
export const patch = (path, body) => request(path, { method: "PATCH", ...json(body) });
export const runPath = (id) => `/research/${encodeURIComponent(id)}`;

// These must also work for someone who is not in the group that the address names.
export const getSession = (inGroup, signal) => fetchOk(inGroup ? apiAddress("/session") : "/api/session", { signal }).then(content);
export const openSession = (token) => fetchOk("/api/session", { method: "POST", headers: { Authorization: `Bearer ${token}` } });
export const closeSession = (everywhere) => fetchOk(`/api/session?everywhere=${everywhere}`, { method: "DELETE" });
export const signInMethods = (signal) => fetchOk("/auth/methods", { signal }).then(content);
export const previewInvitation = (secret) => fetchOk("/auth/invitation", { method: "POST", ...json({ secret }) }).then(content);
export const acceptInvitation = (secret) => fetchOk("/api/invitations/accept", { method: "POST", ...json({ secret }) });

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
