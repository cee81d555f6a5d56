// The administration's forms: fields that depend on another, and the names of chosen files.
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
  addEventListener("pageshow", showFieldsOfType);
  showFieldsOfType();
})();
