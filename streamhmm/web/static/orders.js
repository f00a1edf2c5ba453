// Changing things on the worker, where this client may.

import { post } from "./api.js";

let writable = false; // until the worker says so, which in a report is never

export const canWrite = () => writable;

export function allowWriting(allowed) {
  writable = allowed;
}

/** Gives what was done, or throws a Refusal. The page hears of it by an `ordered` event. */
export async function order(path, body) {
  const { done } = await post(path, body);
  dispatchEvent(new Event("ordered"));
  return done;
}
