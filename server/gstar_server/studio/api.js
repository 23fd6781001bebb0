// The REST routes. A table is {columns, rows}; an integer too large for a Number is kept as text.

export const token = {
  get: () => localStorage.getItem("gstar-token"),
  set: (value) => localStorage.setItem("gstar-token", value),
  clear: () => localStorage.removeItem("gstar-token"),
};

export const graphPath = (name) => `/graphs/${encodeURIComponent(name)}`;

function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  const isHuge = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);
  return JSON.parse(text, (_, value, context) => (isHuge(value) ? context.source : value));
}

function failure(text, status) {
  try {
    const { error } = parse(text);
    return Object.assign(new Error(error.message), error);
  } catch {
    return new Error(status ? `The server answered ${status}.` : "The server cannot be reached. Is it running?");
  }
}

export async function send(method, path, { body, signal, accept = "application/json" } = {}) {
  const headers = { Authorization: `Bearer ${token.get()}`, Accept: accept, "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, signal, body: body && JSON.stringify(body) }).catch((error) => {
    throw error.name === "AbortError" ? error : failure("", 0);
  });
  if (!response.ok) throw failure(await response.text(), response.status);
  return accept === "application/json" ? parse(await response.text()) : response.blob();
}

export const get = (path, signal) => send("GET", path, { signal });
export const post = (path, body, signal) => send("POST", path, { body, signal });

// Unlike fetch, XMLHttpRequest tells how much of a body has been sent.
export function upload(path, files, onProgress) {
  const form = new FormData();
  for (const file of files) form.append("file", file);
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", path);
    request.setRequestHeader("Authorization", `Bearer ${token.get()}`);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onloadend = () =>
      [200, 201].includes(request.status) ? resolve(parse(request.response)) : reject(failure(request.response, request.status));
    request.send(form);
  });
}

export const records = ({ columns, rows }) => rows.map((row) => Object.fromEntries(columns.map((name, at) => [name, row[at]])));

export const only = (table, ...columns) => ({ columns, rows: records(table).map((row) => columns.map((name) => row[name])) });
