// The Day screen: its date, and moving along the timeline by keyboard.
(() => {
  const form = document.getElementById("day-filter");
  const dialog = document.getElementById("dialog");

  // A date that is being typed changes with each digit, so only a picked one is shown at once.
  let isTyping = false;
  form.date.addEventListener("keydown", () => (isTyping = true));
  form.date.addEventListener("pointerdown", () => (isTyping = false));
  form.date.addEventListener("change", () => isTyping || form.requestSubmit());

  // Without a date in its address the page moves on with the business day, and the form must follow.
  document.addEventListener("htmx:afterSwap", ({ target }) => {
    if (target.id !== "day" || dialog.open || form.contains(document.activeElement)) return;
    if (target.querySelector("[data-date]").dataset.date !== form.dataset.date) location.reload();
  });

  document.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !event.target.matches(".dl-gantt .dl-name")) return;
    const names = [...document.querySelectorAll(".dl-gantt .dl-name")];
    names[names.indexOf(event.target) + step]?.focus();
    event.preventDefault();
  });

  // A refresh replaces the link that opened the dialog, so the browser cannot go back to it.
  let opener;
  document.addEventListener("click", ({ target }) => {
    const link = target.closest("#day a[hx-get]");
    if (link) opener = `${link.closest("#tasks") ? "#tasks" : "#day"} a[href="${link.getAttribute("href")}"]`;
  });
  dialog.addEventListener("close", () => {
    if (opener) document.querySelector(opener)?.focus({ preventScroll: true });
    opener = null;
  });
})();
