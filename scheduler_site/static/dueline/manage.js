// The administration's forms: fields that depend on another.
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
      if (target.dataset.resets) target.form.elements[target.dataset.resets].value = "";
      showFieldsOfType();
    },
    true,
  );
  addEventListener("pageshow", showFieldsOfType);
  showFieldsOfType();
})();
