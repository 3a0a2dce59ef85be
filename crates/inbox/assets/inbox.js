// The server renders every page. This script carries the session, keeps an open page up to date,
// and talks to passkeys.
//
// The session's token is in localStorage, which belongs to one origin, port included. A cookie
// would also go to every other program that listens on this host. A browser adds no token to a
// request by itself, so the script loads every page and sends every form.
"use strict";

const SESSION_KEY = "byleave-session";
const PULSE_MS = 1000;

// Buttons that answer a request stay disabled for this long, so that a click that was meant for one
// request cannot land on the request that replaces it.
const ANSWER_DELAY_MS = 500;

const root = document.documentElement;
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

// Each navigation gets a number. A response is dropped if a later navigation has begun since it was
// asked for, because it would otherwise land on the wrong page.
let latestNavigation = 0;
let shownNavigation = 0;

// The page's own title, without the number of waiting requests.
let pageTitle = "";

// The `stamp` and `version` of the last pulse that this page has acted on.
let lastPulse = {};

// Loading pages

function send(url, form) {
  const headers = { "Byleave-Session": localStorage.getItem(SESSION_KEY) ?? "" };
  const method = form ? "POST" : "GET";
  return fetch(url, { headers, method, body: form });
}

async function parsePage(response) {
  const html = await response.text();
  return new DOMParser().parseFromString(html, "text/html");
}

// Shows the page at `url`, or the answer to posting `form` there. With `replace`, the page takes
// the place of the current one in the browser's history.
async function navigate(url, { form, replace } = {}) {
  latestNavigation += 1;
  const navigation = latestNavigation;
  const response = await send(url, form);

  const redirect = response.headers.get("Byleave-Location");
  if (redirect) return followRedirect(redirect, { replace });

  const isPage = response.headers.get("Content-Type")?.startsWith("text/html");
  if (!isPage) throw new Error(await response.text());

  const page = await parsePage(response);
  if (navigation !== latestNavigation) return;
  if (page.body.dataset.session) return beginSession(page.body.dataset);

  // The answer to a form has no URL of its own to come back to.
  if (!form) addToHistory(url, { replace });
  document.body.replaceWith(page.body);
  scrollTo(0, 0);
  pageTitle = page.title;
  pageShown();
}

function reload() {
  return navigate(location.href, { replace: true });
}

function followRedirect(redirect, { replace }) {
  const target = new URL(redirect, location.href);
  if (target.origin === location.origin) return navigate(target, { replace });

  // If the person comes back from the other site, this page must still get its pulses.
  shownNavigation = latestNavigation;
  location.assign(target);
}

function addToHistory(url, { replace }) {
  if (replace) {
    history.replaceState(null, "", url);
  } else {
    history.pushState(null, "", url);
  }
}

function beginSession({ session, next }) {
  localStorage.setItem(SESSION_KEY, session);
  return navigate(next, { replace: true });
}

function pageShown() {
  shownNavigation = latestNavigation;
  root.classList.remove("resuming");
  document.title = pageTitle;
  lastPulse = {};

  activate(document.body);
  const focused = one("[autofocus]") ?? one("main");
  focused.focus({ preventScroll: true });
  pulse();
}

// Sets up the buttons and countdowns in a part of the page that has just appeared.
function activate(part) {
  for (const button of part.querySelectorAll("[data-passkey]")) {
    button.hidden = !canUsePasskeys();
  }

  for (const button of part.querySelectorAll("[data-settles]")) {
    button.disabled = true;
    setTimeout(() => {
      button.disabled = false;
    }, ANSWER_DELAY_MS);
  }

  for (const countdown of part.querySelectorAll("[data-left]")) {
    countdown.deadline = Date.now() + 1000 * countdown.dataset.left;
  }
  updateCountdowns();
}

// Errors

function showError(text) {
  const banner = one("#trouble");
  banner.textContent = text;
  banner.hidden = !text;
}

function onFailure(error) {
  shownNavigation = latestNavigation;
  root.classList.remove("resuming");

  // `fetch` throws a TypeError when it gets no response at all.
  if (error instanceof TypeError) {
    showError("byleave is not answering. It returns when an agent next starts.");
  } else {
    showError(error.message);
  }
}

// Keeping the page up to date

function updateCountdowns() {
  for (const countdown of all("[data-left]")) {
    const secondsLeft = Math.max(0, Math.round((countdown.deadline - Date.now()) / 1000));
    countdown.classList.toggle("soon", secondsLeft < 60);

    // From an hour up, the server's text has no seconds in it, and is left as it is.
    if (secondsLeft < 3600) {
      const minutes = Math.floor(secondsLeft / 60);
      const seconds = String(secondsLeft % 60).padStart(2, "0");
      countdown.textContent = `${minutes}m ${seconds}s`;
    }
  }
}

// Tells byleave that someone is looking, and learns whether anything has changed.
async function pulse() {
  const isSignedIn = one("#person") !== null;
  if (!isSignedIn) return;

  const navigation = shownNavigation;
  try {
    const response = await send(`/pulse?stamp=${lastPulse.stamp ?? ""}`);
    if (navigation === latestNavigation) await onPulse(response, navigation);
  } catch (error) {
    if (navigation !== latestNavigation) return;
    root.classList.add("offline");
    onFailure(error);
  }
}

async function onPulse(response, navigation) {
  const hasSessionEnded = response.status === 401;
  if (hasSessionEnded) return reload();

  if (root.classList.contains("offline")) {
    root.classList.remove("offline");
    showError("");
  }

  const isUnchanged = response.status === 204;
  if (isUnchanged) return;

  const { stamp, version, waiting } = await response.json();
  showWaitingCount(waiting);
  if (version !== lastPulse.version && one("[data-live]")) await refreshLiveParts(navigation);
  if (navigation === latestNavigation) lastPulse = { stamp, version };
}

function showWaitingCount(waiting) {
  const badge = one("#waiting");
  if (badge.textContent !== String(waiting)) {
    badge.textContent = waiting;
    badge.hidden = waiting === 0;
  }

  document.title = waiting ? `(${waiting}) ${pageTitle}` : pageTitle;
}

// Replaces only the parts whose version has changed, so that what a person is reading or typing
// stays where it is.
async function refreshLiveParts(navigation) {
  const response = await send(location.href);
  const redirect = response.headers.get("Byleave-Location");
  const page = await parsePage(response);
  if (navigation !== latestNavigation) return;
  if (redirect) return navigate(redirect, { replace: true });

  for (const part of all("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh && fresh.dataset.live !== part.dataset.live) {
      part.replaceWith(fresh);
      activate(fresh);
    }
  }
}

// Passkeys

function canUsePasskeys() {
  // Passkeys are bound to a host name, so they do not work at an IP address.
  const isIpAddress = /^[\d.]+$|:/.test(location.hostname);
  return !isIpAddress && Boolean(window.PublicKeyCredential?.parseRequestOptionsFromJSON);
}

async function signWithPasskey(name) {
  const response = await send("/passkeys/challenge", new URLSearchParams({ name }));
  const { ceremony, options, error } = await response.json();
  if (error) throw new Error(error);

  const publicKey = PublicKeyCredential.parseRequestOptionsFromJSON(options.publicKey);
  const credential = await navigator.credentials.get({ publicKey });
  return JSON.stringify({ ceremony, credential });
}

async function createPasskey(challenge) {
  const { ceremony, options } = JSON.parse(challenge);

  const publicKey = PublicKeyCredential.parseCreationOptionsFromJSON(options.publicKey);
  const credential = await navigator.credentials.create({ publicKey });
  return JSON.stringify({ ceremony, credential });
}

// Forms, links and keys

async function submit(form, button) {
  const fields = new URLSearchParams(new FormData(form, button));
  const action = new URL(form.getAttribute("action") ?? location.href, location.href);

  if (form.getAttribute("method") !== "post") {
    action.search = fields;
    return navigate(action);
  }
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;

  if (button?.dataset.passkey === "use") {
    fields.set("passkey", await signWithPasskey(fields.get("name") ?? ""));
  } else if (button?.dataset.passkey === "create") {
    fields.set("passkey", await createPasskey(form.dataset.challenge));
  }
  return navigate(action, { form: fields });
}

async function onSubmit(event) {
  event.preventDefault();

  // A second click must not send the form again while the first is under way.
  const form = event.target;
  if (form.ariaBusy) return;

  form.ariaBusy = "true";
  try {
    await submit(form, event.submitter);
  } catch (error) {
    onFailure(error);
  } finally {
    form.ariaBusy = null;
  }
}

function onClick(event) {
  const link = event.target.closest("a[href]");
  const opensElsewhere = event.metaKey || event.ctrlKey || event.shiftKey;
  if (link?.origin !== location.origin || opensElsewhere) return;

  event.preventDefault();
  if (link.hash) {
    one(link.hash).focus();
  } else {
    navigate(link.href).catch(onFailure);
  }
}

// No key answers a request by itself: `a` and `r` only move the focus.
const SHORTCUTS = {
  j: () => one(".queue li:has([aria-current]) + li a")?.click(),
  k: () => one(".queue li:has(+ li [aria-current]) a")?.click(),
  a: () => (one("#approve [type=password]") ?? one("#approve .primary"))?.focus(),
  r: () => one("#reject [name=reason]")?.focus(),
};

function onKeyDown(event) {
  const isTyping = event.target.closest("input, select, textarea");
  const hasModifier = event.metaKey || event.ctrlKey || event.altKey;
  if (isTyping || hasModifier || !Object.hasOwn(SHORTCUTS, event.key)) return;

  event.preventDefault();
  SHORTCUTS[event.key]();
}

// Starting

async function start() {
  const marks = document.body.dataset;
  pageTitle = document.title;

  if (marks.session) {
    await beginSession(marks).catch(onFailure);
  } else if ("signedOut" in marks && localStorage.getItem(SESSION_KEY)) {
    await reload().catch(onFailure);
  } else {
    pageShown();
  }

  setInterval(updateCountdowns, 1000);
  while (true) {
    await new Promise((resume) => setTimeout(resume, PULSE_MS));
    await pulse();
  }
}

// The browser's own request for a page carries no token, so the sign-in page arrives first. It is
// hidden while `start` asks again with the token.
if (localStorage.getItem(SESSION_KEY)) root.classList.add("resuming");

addEventListener("submit", onSubmit);
addEventListener("click", onClick);
addEventListener("keydown", onKeyDown);
addEventListener("popstate", () => reload().catch(onFailure));
addEventListener("DOMContentLoaded", start);
