// What every page's script needs: finding elements, asking the server, and telling the reader.

export const one = (selector, root = document) => root.querySelector(selector);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];
export const UNREACHABLE = "The server can't be reached. Check the connection.";

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Listens for clicks on elements that htmx may add later. */
export function onClick(selector, handler) {
  document.addEventListener("click", (event) => {
    const element = event.target.closest(selector);
    if (element) handler(element, event);
  });
}

let toastTimer;
export function toast(message) {
  Object.assign(one("#toast"), { textContent: message, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (one("#toast").hidden = true), 8000);
}

export function detailOf(text, status) {
  try {
    return JSON.parse(text).detail;
  } catch {
    return status ? `The server answered with error ${status}.` : UNREACHABLE;
  }
}

/** Resolves to the reply, or throws an error with the server's message and status (0 if there was no reply). */
export async function request(url, { method = "GET", body, headers = {} } = {}) {
  const sent = body ? { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } } : { headers };
  const reply = await fetch(url, { method, ...sent }).catch(() => Response.error());
  if (reply.ok) return reply;
  throw Object.assign(new Error(detailOf(await reply.text(), reply.status)), { status: reply.status });
}

export const json = async (url, options) => (await request(url, options)).json();
