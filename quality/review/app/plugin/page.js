// This page's state, and its calls to the server. It outlives the panel, which FiftyOne redraws.

import { dismiss, notify } from "./notice.js";

const POLL_MS = 2000;
const listeners = new Set();
const toldAt = new Map(); // By sample, when the curator last saw it change.

export let state = {
  who: decodeURIComponent(document.cookie.match(/(?:^|; )curator=([^;]*)/)?.[1] ?? ""),
  news: null, // The queues' sizes, the classes, and what can be undone.
  view: null,
  decisions: {}, // By sample, those made since the view was opened.
  typed: "",
  dialog: null,
  isBusy: false,
};

// What only FiftyOne's own hooks can do. The panel fills these in.
export const grid = { setView() {}, untick() {}, showSamples() {}, reload() {} };

export function update(changes) {
  state = { ...state, ...changes };
  listeners.forEach((listener) => listener());
}

export function usePage() {
  const subscribe = React.useCallback((listener) => {
    listeners.add(listener);
    return () => listeners.delete(listener);
  }, []);
  return React.useSyncExternalStore(subscribe, () => state);
}

class Refusal extends Error {}

export async function call(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(`/review/${path}`, { method: "POST", headers, body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer.fault ?? "the review did not understand this page; reload it");
  return answer;
}

// For a call that the curator asked for, so that a failure needs a sentence.
export async function asked(path, body) {
  try {
    const answer = await call(path, body);
    document.body.classList.remove("review-lost"); // Or the news of that would hide this answer.
    return answer;
  } catch (error) {
    if (error instanceof Refusal) notify("refused", `Nothing was done: ${error.message}.`);
    else lose("Nothing was saved: the review cannot be reached. Click again when it is back.");
    return null;
  }
}

function lose(text) {
  document.body.classList.add("review-lost");
  notify("refused", text);
}

function regain(news) {
  document.body.classList.remove("review-lost");
  // A click may have arrived, and only its answer been lost.
  const hasArrived = news.undo && news.undo.batch !== state.news?.undo?.batch;
  notify("unchanged", `The review is back.${hasArrived ? ` The last that it saved: ${news.undo.text}.` : ""}`);
  if (!document.querySelector(".review-panel")) location.reload();
}

const isLost = () => document.body.classList.contains("review-lost");

export function rename(who) {
  // The server reads it too, to log edits in Annotate under this name.
  document.cookie = `curator=${encodeURIComponent(who.trim())}; max-age=31536000; path=/; samesite=strict`;
  update({ who });
}

export function markTold(samples, time) {
  samples.forEach((sample) => toldAt.set(sample, time));
}

let looking = Promise.resolve();

// One at a time, or an old answer could overtake a new one.
export function look(has_edited = false) {
  looking = looking.then(async () => {
    const news = await call("news", { who: state.who.trim(), since: state.news?.now, has_edited });
    if (isLost()) regain(news);
    if (news.now !== state.news?.now || news.who !== state.news.who) update({ news });
    if (news.samples.length) {
      update({ decisions: { ...state.decisions, ...Object.fromEntries(news.samples.map((one) => [one._id, one.decision])) } });
    }
    grid.showSamples(news);
    if (news.is_outdated) {
      notify("refused", "The data set has changed, as after a night.", { "Show it": () => open(state.view.wanted) });
    }
  }).catch(() => isLost() || lose("The review cannot be reached, so nothing is saved until it is back."));
  return looking;
}

export async function open(wanted) {
  const view = await asked("view", wanted);
  if (!view) return false;
  sessionStorage.setItem("review-view", JSON.stringify(wanted));
  toldAt.clear();
  dismiss();
  grid.untick();
  grid.setView(view.stages);
  update({ view: { ...view, wanted }, decisions: {}, dialog: view.cases?.length ? "cases" : null });
  return true;
}

export async function decide(action, samples = [], more = {}) {
  if (state.isBusy) return;
  update({ isBusy: true });
  const seen = Object.fromEntries(samples.map((sample) => [sample, toldAt.get(sample) ?? state.view.now]));
  const queue = state.view.wanted.kind === "queue" ? state.view.title : null;
  const reply = await asked("click", { who: state.who.trim() || state.news.who, action, seen, queue, ...more });
  if (reply) {
    const choices = reply.close_class && {
      [`Use '${reply.close_class}'`]: () => (update({ typed: reply.close_class }), decide(action, samples, { label: reply.close_class })),
      "Make the new class": () => decide(action, samples, { ...more, is_new_class: true }),
    };
    notify(reply.kind, reply.text, choices ?? {});
    markTold(reply.samples, reply.now);
    if (reply.kind === "refused" && reply.samples.length) grid.reload();
    if (reply.kind !== "refused" && samples.length) grid.untick();
    await look();
  }
  update({ isBusy: false });
}

export async function start() {
  while (!state.news) await look().then(() => state.news || new Promise((wake) => setTimeout(wake, POLL_MS)));
  update({ who: state.news.who });
  setInterval(() => look(), POLL_MS);
  const last = JSON.parse(sessionStorage.getItem("review-view"));
  const [first] = Object.entries(state.news.queues).find(([, size]) => size) ?? [];
  if (!(last && (await open(last)))) await open(first ? { kind: "queue", of: first } : { kind: "all" });
}
