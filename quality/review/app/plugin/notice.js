// A sentence at the top of the window. It is outside React, so it stays when FiftyOne fails.

const NOTICE_MS = 8000;
const notice = document.body.appendChild(document.createElement("div"));
notice.setAttribute("role", "status");
let fading;

export function notify(kind, text, choices = {}) {
  const buttons = Object.entries({ ...choices, "×": () => {} }).map(([label, choose]) => {
    const onclick = () => (dismiss(), choose());
    return Object.assign(document.createElement("button"), { textContent: label, onclick });
  });
  notice.removeAttribute("aria-hidden"); // FiftyOne's menus leave that behind.
  notice.className = `review review-notice ${kind}`;
  notice.replaceChildren(Object.assign(document.createElement("span"), { textContent: text }), ...buttons);
  clearTimeout(fading);
  if (kind !== "refused") fading = setTimeout(dismiss, NOTICE_MS);
}

export function dismiss() {
  notice.replaceChildren();
}

export function withdrawQuestion() {
  if (notice.querySelectorAll("button").length > 2) dismiss();
}
