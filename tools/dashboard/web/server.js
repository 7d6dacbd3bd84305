// Requests to the dashboard's server. A failure throws an Error with the server's own words.

const PATIENCE_MS = 5000;

async function request(path, query, options = {}) {
  // A password typed into the page's address would make a relative fetch fail.
  const address = new URL(`api/${path}?${new URLSearchParams(query)}`, location.origin + location.pathname);
  const response = await fetch(address, {signal: AbortSignal.timeout(PATIENCE_MS), ...options})
    .catch(() => { throw new Error("The dashboard's server does not answer"); });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

export const getJson = async (path, query) => (await request(path, query)).json();

export const getFloats = async (path, query) =>
  new Float32Array(await (await request(path, query)).arrayBuffer());

export const command = async body => (await request("control", {}, {
  method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(body),
})).json();
