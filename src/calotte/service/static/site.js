// The latest response of /api/site, which several parts of the page show.

import { requestJson } from "./api.js";

const listeners = [];

let site = { view: [], things: [], line: [], zone: [], mask: [], mount: null };
let updateCount = 0;

export const getSite = () => site;
export const addSiteListener = (listener) => listeners.push(listener);

export function setSite(newSite) {
  site = newSite;
  updateCount++;
  for (const listener of listeners) listener(site);
}

export async function refreshSite() {
  const initialUpdateCount = updateCount;
  const newSite = await requestJson("api/site");
  if (updateCount === initialUpdateCount) setSite(newSite); // Otherwise a save has overtaken this request.
}
