// What the panel, the enlarged photo's bar and the dialogs share.

import { call, decide, open, update, usePage } from "./page.js";

export const h = React.createElement;
export const count = (number) => number.toLocaleString("en");

export function Button({ label, onClick, ...rest }) {
  // The second click of a double click would meet the next photo, or the next batch to undo.
  return h("button", { type: "button", onClick: (event) => event.detail < 2 && onClick(), ...rest }, label);
}

export function Row({ children }) {
  return h("div", { className: "review-row" }, children);
}

// The server's answer, which is asked for again whenever anything has been decided.
export function useAnswer(path, body = "{}") {
  const { news } = usePage();
  const [answer, setAnswer] = React.useState(null);
  const question = path && path + body;
  React.useEffect(() => {
    let isWanted = true;
    if (path) call(path, JSON.parse(body)).then((value) => isWanted && setAnswer({ question, value }), () => {});
    return () => (isWanted = false);
  }, [question, news?.now]);
  return question && answer?.question === question ? answer.value : null;
}

export function Paging() {
  const { view } = usePage();
  if (!(view.start || view.total > view.step)) return null;
  const end = Math.min(view.total, view.start + view.step);
  const go = (start) => () => open({ ...view.wanted, start });
  return h(Row, null,
    h("span", null, `${count(view.start + 1)} to ${count(end)}`),
    h(Button, { label: "Earlier", disabled: !view.start, onClick: go(Math.max(0, view.start - view.step)) }),
    h(Button, { label: "Further", disabled: end === view.total, onClick: go(end) }));
}

export function Decisions({ samples, about }) {
  const { typed, view, isBusy } = usePage();
  const label = typed.trim();
  const on = (name, action, more, isPossible = true) =>
    h(Button, { label: name, disabled: isBusy || !samples.length || !isPossible, onClick: () => decide(action, samples, more) });

  if (about ? about.status === "frame" : view.title === "Frames") {
    return h(Row, null, on("Boxes are right", "confirm_boxes"), on("Reject", "reject"), on("Take back", "take_back"));
  }
  const burst = about?.burst ?? [];
  const ofBurst = label || about?.label || about?.prediction;
  return h(React.Fragment, null,
    h(Row, null, on("Confirm label", "confirm"), on("Accept prediction", "accept")),
    h(Row, null,
      h("input", {
        list: "review-classes", value: typed, placeholder: "Choose or type a class", "aria-label": "Class",
        onChange: (event) => update({ typed: event.target.value }),
      }),
      on("Relabel", "relabel", { label }, label)),
    h(Row, null, on("Reject", "reject"), on("Restore", "restore"), on("Take back", "take_back")),
    h(Row, null, h(Button, {
      label: burst.length > 1 && ofBurst ? `Label its burst of ${burst.length} as ${ofBurst}` : "Label its whole burst",
      disabled: isBusy || burst.length < 2 || !ofBurst,
      onClick: () => decide("relabel", burst, { label: ofBurst }),
    })));
}

export function History() {
  const { news, isBusy } = usePage();
  const button = (action, name) => {
    const label = news[action] && action === "undo" ? `${name}: ${news[action].text}` : name;
    const onClick = () => decide(action, [], { batch: news[action].batch });
    return h(Button, { label, title: news[action]?.text, className: `review-${action}`, disabled: isBusy || !news[action], onClick });
  };
  return h(Row, null, button("undo", "Undo"), button("redo", "Redo"));
}

// FiftyOne has shortcuts on single letters.
export const ownKeys = { onKeyDown: (event) => event.target.matches("input") && event.stopPropagation() };
