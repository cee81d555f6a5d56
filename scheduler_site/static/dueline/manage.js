// The administration's forms: fields that depend on another, the names of chosen files, and a calendar's days.
(() => {
  function showFieldsOfType() {
    for (const control of document.querySelectorAll("[data-types]")) {
      const type = control.form.elements.type.value;
      control.closest(".mg-field").hidden = !control.dataset.types.split(" ").includes(type);
    }
  }

  // While capturing, so that htmx sends the form as it is afterwards.
  document.addEventListener(
    "change",
    ({ target }) => {
      for (const name of target.dataset.resets?.split(" ") ?? []) {
        for (const control of target.form.querySelectorAll(`[name=${name}]`)) {
          if (control.type === "checkbox") control.checked = false;
          else control.value = "";
        }
      }
      showFieldsOfType();
    },
    true,
  );
  // The theme shows only the first of several files. This runs after its own listener.
  document.addEventListener("change", ({ target }) => {
    if (target.type !== "file" || !target.multiple) return;
    const names = [...target.files].map((file) => file.name).join(", ");
    target.closest("label").querySelector("[type=text]").setAttribute("value", names);
  });

  // A year is one stop for Tab, and the arrow keys move between its days.
  const days = [...document.querySelectorAll(".mg-month button")];
  const makeStop = (stop) => days.forEach((day) => (day.tabIndex = day === stop ? 0 : -1));
  makeStop(days.find((day) => day.ariaCurrent) ?? days[0]);
  document.addEventListener("focusin", ({ target }) => days.includes(target) && makeStop(target));
  document.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -7, ArrowDown: 7 }[event.key];
    if (!step || event.altKey || !days.includes(event.target)) return;
    days[days.indexOf(event.target) + step]?.focus();
    event.preventDefault();
  });

  addEventListener("pageshow", showFieldsOfType);
  showFieldsOfType();
})();
