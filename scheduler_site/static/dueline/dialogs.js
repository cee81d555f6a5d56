// The page's one dialog, which also tells of a button whose request got no answer.
(() => {
  const dialog = document.getElementById("dialog");
  const copyOf = (id) => document.getElementById(id).content.cloneNode(true);

  document.addEventListener("htmx:afterSwap", ({ target }) => {
    if (target === dialog && !dialog.open) dialog.showModal();
  });

  document.addEventListener("click", (event) => {
    if (!dialog.contains(event.target.closest("[data-close]"))) return;
    event.preventDefault();
    dialog.close();
  });

  document.addEventListener("click", ({ target }) => {
    const offer = target.closest("[data-fills]");
    if (!offer) return;
    const field = document.getElementById(offer.dataset.fills);
    field.value = offer.value;
    field.dispatchEvent(new Event("change", { bubbles: true }));
  });

  // What an action did stays in view for a while, and for as long as the reader is on it.
  const outcome = document.getElementById("outcome");
  const SHOWN_MS = 20_000;
  let timer;

  function clearOutcomeLater() {
    clearTimeout(timer);
    timer = setTimeout(() => (outcome.matches(":hover, :focus-within") ? clearOutcomeLater() : outcome.replaceChildren()), SHOWN_MS);
  }

  document.addEventListener("acted", () => {
    dialog.close();
    clearOutcomeLater();
  });

  outcome.addEventListener("click", ({ target }) => target.closest("[data-dismiss]") && outcome.replaceChildren());

  // An open dialog stays as it is, so that what was typed can be sent again.
  function tellOfNoAnswer({ target, detail: { requestConfig } }) {
    const wasPressed = ["click", "submit"].includes(requestConfig.triggeringEvent?.type);
    if (!wasPressed || target.closest("#wizard")) return;
    if (!dialog.open) {
      dialog.replaceChildren(copyOf("unanswered-dialog"));
      dialog.showModal();
    }
    dialog.querySelector("[data-unanswered]")?.remove();
    dialog.querySelector(".dl-body").prepend(copyOf(`unanswered-${requestConfig.verb}`));
    dialog.scrollTo(0, 0);
  }

  document.addEventListener("htmx:sendError", tellOfNoAnswer);
  document.addEventListener("htmx:timeout", tellOfNoAnswer);
  document.addEventListener("htmx:responseError", (event) => {
    const { xhr, target } = event.detail;
    if (xhr.status >= 500) tellOfNoAnswer(event);
    // The whole page for that address says what went wrong.
    else if (target === dialog) location.assign(xhr.responseURL);
  });

  // A box of one line would join pasted lines with spaces.
  document.addEventListener("paste", ({ target, clipboardData }) => {
    if (!target.matches("input[data-takes-lines]") || !/[\r\n]./.test(clipboardData.getData("text"))) return;
    const area = document.createElement("textarea");
    for (const { name, value } of target.attributes) area.setAttribute(name, value);
    Object.assign(area, { rows: 4, value: target.value, spellcheck: false });
    area.classList.toggle("dl-masked", target.type === "password");
    area.setSelectionRange(target.selectionStart, target.selectionEnd);
    target.replaceWith(area);
    // The browser then pastes into whatever has the focus.
    area.focus();
  });
})();
