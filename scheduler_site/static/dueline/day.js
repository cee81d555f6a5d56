// The Day screen: its date, and moving along the timeline by keyboard.
(() => {
  const form = document.getElementById("day-filter");
  const dialog = document.getElementById("dialog");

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
})();
