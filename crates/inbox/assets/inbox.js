// The server renders every page. This script carries the session, keeps pages live, and talks to passkeys.
//
// The session is in localStorage, which belongs to one origin, port included. A cookie would also go to
// every other program that listens on this host.
"use strict";

const SESSION = "byleave-session";
const PULSE_MS = 1000;
// A click meant for the last request must not land on the one that replaces it.
const SETTLE_MS = 500;

const root = document.documentElement;
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
let visits = 0;
// The visit that the page shows. While a later one is under way, news of this page would land on the next.
let arrived = 0;
let pageTitle = "";
let seen = {};

function send(url, form) {
  const headers = { "Byleave-Session": localStorage.getItem(SESSION) ?? "" };
  return fetch(url, { headers, method: form ? "POST" : "GET", body: form });
}

const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

function report(text) {
  Object.assign(one("#trouble"), { textContent: text, hidden: !text });
}

function failed(error) {
  arrived = visits;
  root.classList.remove("resuming");
  report(error instanceof TypeError ? "byleave is not answering. It returns when an agent next starts." : error.message);
}

async function visit(url, { form, replace } = {}) {
  const thisVisit = ++visits;
  const response = await send(url, form);
  const onward = response.headers.get("Byleave-Location");
  if (onward) {
    const target = new URL(onward, location.href);
    if (target.origin === location.origin) return visit(target, { replace });
    arrived = visits;
    return location.assign(target);
  }
  if (!response.headers.get("Content-Type")?.startsWith("text/html")) throw new Error(await response.text());
  const page = await parse(response);
  if (thisVisit !== visits) return;
  if (page.body.dataset.session) return beginSession(page.body.dataset);
  if (!form) history[replace ? "replaceState" : "pushState"](null, "", url);
  document.body.replaceWith(page.body);
  scrollTo(0, 0);
  pageTitle = page.title;
  shown();
}

function beginSession({ session, next }) {
  localStorage.setItem(SESSION, session);
  return visit(next, { replace: true });
}

function shown() {
  arrived = visits;
  root.classList.remove("resuming");
  document.title = pageTitle;
  seen = {};
  prepare(document.body);
  (one("[autofocus]") ?? one("main")).focus({ preventScroll: true });
  pulse();
}

function prepare(part) {
  // Passkeys are bound to a host name, never to an address.
  const noPasskeys = !window.PublicKeyCredential?.parseRequestOptionsFromJSON || /^[\d.]+$|:/.test(location.hostname);
  for (const button of part.querySelectorAll("[data-passkey]")) button.hidden = noPasskeys;
  for (const button of part.querySelectorAll("[data-settles]")) {
    button.disabled = true;
    setTimeout(() => (button.disabled = false), SETTLE_MS);
  }
  for (const clock of part.querySelectorAll("[data-left]")) clock.deadline = Date.now() + 1000 * clock.dataset.left;
  tick();
}

function tick() {
  for (const clock of all("[data-left]")) {
    const seconds = Math.max(0, Math.round((clock.deadline - Date.now()) / 1000));
    if (seconds < 3600) clock.textContent = `${Math.floor(seconds / 60)}m ${String(seconds % 60).padStart(2, "0")}s`;
    clock.classList.toggle("soon", seconds < 60);
  }
}

// Tells the gateway that someone is looking, and learns whether anything has changed.
async function pulse() {
  if (!one("#person")) return;
  const thisVisit = arrived;
  try {
    const response = await send(`/pulse?stamp=${seen.stamp ?? ""}`);
    if (thisVisit !== visits) return;
    if (response.status === 401) return await visit(location.href, { replace: true });
    if (root.classList.contains("offline")) report("");
    root.classList.remove("offline");
    if (response.status === 204) return;
    const { stamp, version, waiting } = await response.json();
    const count = one("#waiting");
    if (count.textContent !== String(waiting)) Object.assign(count, { textContent: waiting, hidden: !waiting });
    document.title = waiting ? `(${waiting}) ${pageTitle}` : pageTitle;
    if (version !== seen.version && one("[data-live]")) await refresh(thisVisit);
    if (thisVisit === visits) seen = { stamp, version };
  } catch (error) {
    if (thisVisit !== visits) return;
    root.classList.add("offline");
    failed(error);
  }
}

// Replaces only the parts whose version has moved, so what a person is reading or typing stays put.
async function refresh(thisVisit) {
  const response = await send(location.href);
  const onward = response.headers.get("Byleave-Location");
  const page = await parse(response);
  if (thisVisit !== visits) return;
  if (onward) return visit(onward, { replace: true });
  for (const part of all("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh && fresh.dataset.live !== part.dataset.live) {
      part.replaceWith(fresh);
      prepare(fresh);
    }
  }
}

const passkeys = {
  async use(fields) {
    const response = await send("/passkeys/challenge", new URLSearchParams({ name: fields.get("name") ?? "" }));
    const { ceremony, options, error } = await response.json();
    if (error) throw new Error(error);
    const publicKey = PublicKeyCredential.parseRequestOptionsFromJSON(options.publicKey);
    return { ceremony, credential: await navigator.credentials.get({ publicKey }) };
  },
  async create(_, form) {
    const { ceremony, options } = JSON.parse(form.dataset.challenge);
    const publicKey = PublicKeyCredential.parseCreationOptionsFromJSON(options.publicKey);
    return { ceremony, credential: await navigator.credentials.create({ publicKey }) };
  },
};

async function submit(form, button) {
  const fields = new URLSearchParams(new FormData(form, button));
  const action = new URL(form.getAttribute("action") ?? location.href, location.href);
  if (form.getAttribute("method") !== "post") {
    action.search = fields;
    return visit(action);
  }
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  if (button?.dataset.passkey) fields.set("passkey", JSON.stringify(await passkeys[button.dataset.passkey](fields, form)));
  return visit(action, { form: fields });
}

addEventListener("submit", (event) => {
  const form = event.target;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  submit(form, event.submitter).catch(failed).finally(() => (form.ariaBusy = null));
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (link?.origin !== location.origin || event.metaKey || event.ctrlKey || event.shiftKey) return;
  event.preventDefault();
  if (link.hash) one(link.hash).focus();
  else visit(link.href).catch(failed);
});

// No key answers by itself: `a` and `r` only move the focus.
const shortcuts = {
  j: () => one(".queue li:has([aria-current]) + li a")?.click(),
  k: () => one(".queue li:has(+ li [aria-current]) a")?.click(),
  a: () => (one("#approve [type=password]") ?? one("#approve .primary"))?.focus(),
  r: () => one("#reject [name=reason]")?.focus(),
};

addEventListener("keydown", (event) => {
  const typing = event.target.closest("input, select, textarea");
  if (typing || event.metaKey || event.ctrlKey || event.altKey || !Object.hasOwn(shortcuts, event.key)) return;
  event.preventDefault();
  shortcuts[event.key]();
});

addEventListener("popstate", () => visit(location.href, { replace: true }).catch(failed));

// A page load carries no session, so it arrives as the sign-in page and is asked for again.
if (localStorage.getItem(SESSION)) root.classList.add("resuming");

addEventListener("DOMContentLoaded", async () => {
  const marks = document.body.dataset;
  pageTitle = document.title;
  if (marks.session) await beginSession(marks).catch(failed);
  else if ("signedOut" in marks && localStorage.getItem(SESSION)) await visit(location.href, { replace: true }).catch(failed);
  else shown();
  setInterval(tick, 1000);
  for (;;) {
    await new Promise((resume) => setTimeout(resume, PULSE_MS));
    await pulse();
  }
});
