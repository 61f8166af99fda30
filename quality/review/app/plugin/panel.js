// The panel beside FiftyOne's grid, and the bar under an enlarged photo.

import { Cases, Confusion } from "./dialogs.js";
import { showEmbeddings, useGrid } from "./grid.js";
import { asked, decide, look, open, rename, start, update, usePage } from "./page.js";
import { Button, Decisions, History, Paging, Row, count, h, ownKeys, useAnswer } from "./parts.js";

let started;

export default function Panel() {
  const { view, news, dialog } = usePage();
  const { ticked, enlarged, shown } = useGrid();
  React.useEffect(() => {
    started ??= start();
    return () => void look(); // FiftyOne takes its page down when it loses the server.
  }, []);
  const one = enlarged ?? (ticked.length === 1 ? ticked[0] : null);
  const about = useAnswer(one && `about/${one}`);
  if (!view) return h("p", { className: "review review-panel" }, "Loading the queues…");

  return h("div", { className: "review review-panel", ...ownKeys },
    h("datalist", { id: "review-classes" }, news.classes.map((name) => h("option", { key: name, value: name }))),
    h(Finding),
    h("fieldset", { disabled: Boolean(enlarged) },
      h("legend", null, ticked.length ? `${count(ticked.length)} ticked` : "Tick photos, or click one to enlarge it"),
      h(Decisions, { samples: ticked, about: enlarged ? null : about })),
    h(Sure, { shown }),
    h(History),
    h(Looking, { about }),
    enlarged && h(Bar, { sample: enlarged, about }),
    dialog && h({ cases: Cases, confusion: Confusion }[dialog]));
}

function Finding() {
  const { who, news, view } = usePage();
  const search = (event) => {
    event.preventDefault();
    const part = event.target.elements.part.value.trim();
    open(part ? { kind: "search", of: part } : { kind: "all" });
  };
  const choice = (title, label, wanted) =>
    h(Button, { key: title, label, "aria-pressed": view.title === title, onClick: () => open(wanted) });
  const isQueue = view.wanted.kind === "queue";
  const empty = isQueue ? "This queue is empty." : "There is no such photo.";
  return h(React.Fragment, null,
    h(Row, null,
      h("form", { onSubmit: search },
        h("input", { type: "search", name: "part", placeholder: "Search file names", "aria-label": "Search" })),
      h("label", null, "Your name", h("input", { value: who, maxLength: 100, onChange: (event) => rename(event.target.value) }))),
    h("nav", null,
      Object.entries(news.queues).map(([title, size]) => choice(title, `${title} (${count(size)})`, { kind: "queue", of: title })),
      choice("All photos", "All photos", { kind: "all" })),
    h("p", { className: "review-advice" },
      view.total ? [isQueue || h("b", { key: 0 }, `${view.title}: ${count(view.total)}. `), view.advice] : h("b", null, empty)),
    h(Paging));
}

function Sure({ shown }) {
  const sure = useAnswer("sure", shown) ?? [];
  const label = `Accept the sure predictions in view (${count(sure.length)})`;
  return h(Row, null, h(Button, { label, disabled: !sure.length, onClick: () => decide("accept", sure) }));
}

function Looking({ about }) {
  const { view } = usePage();
  const show = (label, kind, isPossible) =>
    h(Button, { label, disabled: !isPossible, onClick: () => open({ kind, of: about.sample }) });
  const download = () => {
    const href = `/review/workbook?queue=${encodeURIComponent(view.title)}`;
    Object.assign(document.createElement("a"), { href, download: `${view.title}.xlsx` }).click();
  };
  return h(React.Fragment, null,
    h(Row, null,
      show("Similar photos", "similar", about), show("Its burst", "burst", about?.burst.length > 1), show("Its copies", "copies", about?.copies)),
    h(Row, null,
      h(Button, { label: "Confusion matrix", onClick: () => update({ dialog: "confusion" }) }),
      h(Button, { label: "Embeddings", onClick: async () => (await asked("plot")) && showEmbeddings() }),
      h(Button, { label: "Workbook", disabled: view.wanted.kind !== "queue" || !view.total, onClick: download })));
}

function Bar({ sample, about }) {
  const choice = ([label, share]) =>
    h(Button, { key: label, label: `${label} ${Math.round(100 * share)}%`, onClick: () => decide("relabel", [sample], { label }) });
  return ReactDOM.createPortal(
    h("div", { className: "review review-bar", role: "toolbar", "aria-label": "The enlarged photo" },
      h("nav", null, h("b", null, about?.name), about?.top5.map(choice)),
      h("nav", null, h(Decisions, { samples: [sample], about }), h(History))),
    document.body);
}
