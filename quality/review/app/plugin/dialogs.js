// What needs the whole window: cases side by side, and the confusion matrix.

import { decide, open, update, usePage } from "./page.js";
import { Button, History, Paging, Row, count, h, useAnswer } from "./parts.js";

export function Dialog({ title, advice, children }) {
  const close = () => update({ dialog: null });
  return ReactDOM.createPortal(
    h("div", { className: "review review-dialog", role: "dialog", "aria-label": title },
      h("header", null, h("h2", null, title), h("p", null, advice), h(History), h(Button, { label: "Close", onClick: close })),
      h("main", null, children)),
    document.body);
}

export function Cases() {
  const { view } = usePage();
  return h(Dialog, { title: `${view.title}: ${count(view.total)}`, advice: view.advice },
    view.cases.map((one) => h(Case, { key: one.sample + view.now, ...one })),
    h(Row, null, h(Button, { label: "Show those that are left", onClick: () => open({ ...view.wanted, start: 0 }) })),
    h(Paging));
}

function Case({ sample, is_conflict, pictures }) {
  const { isBusy, decisions } = usePage();
  const button = (label, action, more) =>
    h(Button, { label, disabled: isBusy, onClick: () => decide(action, [sample], more) });
  return h("section", { className: decisions[sample] ? "review-case review-done" : "review-case" },
    pictures.map(({ path, heading, name, label }, place) =>
      h("figure", { key: place },
        h("img", { src: `/media?filepath=${encodeURIComponent(path)}`, alt: name, loading: "lazy" }),
        h("figcaption", null, h("b", null, heading), h("br"), name),
        label && button(`It is ${label}`, "relabel", { label }))),
    h("div", null,
      is_conflict ? button("Reject the photo", "reject") : button("Yes, a copy", "is_a_copy"),
      is_conflict || button("Not a copy", "not_a_copy"),
      h("p", null, decisions[sample])));
}

export function Confusion() {
  const { classes, counts } = useAnswer("confusion") ?? {};
  const cell = (label, total) => (number, place) => {
    const predicted = classes[place];
    const colour = predicted === label ? "26 127 55" : "207 34 46";
    return h("td", { key: place, style: { background: `rgb(${colour} / ${number && 0.1 + (0.5 * number) / total})` } },
      number > 0 && h(Button, {
        label: count(number), title: `${label}, taken for ${predicted}`,
        onClick: () => open({ kind: "confused", of: label, predicted }),
      }));
  };
  const advice = "Validation and test photos: a row for each label, a column for each prediction. Click a number.";
  return h(Dialog, { title: "Confusion matrix", advice },
    classes?.length === 0 && h("p", null, "There is no model yet."),
    classes && h("table", null,
      h("thead", null, h("tr", null, h("td"), classes.map((name) => h("th", { key: name }, h("span", null, name))))),
      h("tbody", null, classes.map((label, place) =>
        h("tr", { key: label }, h("th", null, label), counts[place].map(cell(label, counts[place].reduce((a, b) => a + b))))))));
}
