// The administration pages: fields that depend on a type, and tables with tick boxes.
(() => {
  function showFieldsOfType() {
    for (const control of document.querySelectorAll("[data-types]")) {
      const type = control.form.elements.type.value;
      control.closest(".mg-field").hidden = !control.dataset.types.split(" ").includes(type);
    }
  }

  const boxesOf = (form) => [...form.querySelectorAll("tbody [type=checkbox]")];

  function showTicks() {
    for (const form of document.querySelectorAll("[data-ticks]")) {
      const boxes = boxesOf(form);
      const count = boxes.filter((box) => box.checked).length;
      for (const button of form.querySelectorAll("[data-needs-tick]")) button.disabled = count === 0;
      for (const all of form.querySelectorAll("[data-all]")) {
        all.checked = count === boxes.length;
        all.indeterminate = count > 0 && count < boxes.length;
      }
    }
  }

  function update() {
    showFieldsOfType();
    showTicks();
  }

  // While capturing, so that htmx sends the form as it is afterwards.
  document.addEventListener(
    "change",
    ({ target }) => {
      if (target.hasAttribute("data-all")) for (const box of boxesOf(target.form)) box.checked = target.checked;
      if (target.dataset.resets) target.form.elements[target.dataset.resets].value = "";
      update();
    },
    true,
  );
  addEventListener("pageshow", update);
  update();
})();
