// What the wizard fetches as one types: names that match, and options that depend on other fields.
document.addEventListener("DOMContentLoaded", () => {
  const form = document.getElementById("wizard");
  const all = (selector, root = form) => [...root.querySelectorAll(selector)];
  const refresh = () => htmx.trigger("#offers", "refresh");

  let searching;
  function suggest({ target: input }) {
    if (!input.dataset.suggest) return;
    clearTimeout(searching);
    searching = setTimeout(() => {
      const values = { q: input.value, project: form.elements.project?.value ?? "" };
      if (input.list) htmx.ajax("GET", input.dataset.suggest, { source: input.list, target: input.list, values });
    }, 150);
  }
  form.addEventListener("input", suggest);
  form.addEventListener("focusin", suggest);

  // The options change, and what is chosen does not, even if that happened while they were fetched.
  function offer(field, fresh) {
    const box = field.querySelector("select, .wz-chips");
    const freshBox = fresh.querySelector("select, .wz-chips");
    const texts = (parent) => [...parent.children].map((option) => option.textContent).join("\n");
    if (texts(box) === texts(freshBox)) return;
    const chosen = all(":checked", box);
    box.replaceChildren(...freshBox.children);
    const options = all("option, input", box);
    for (const option of options) option.checked = false;
    for (const old of chosen) {
      const twin = options.find((option) => option.value === old.value);
      if (!twin) box.append(old.closest("option, label"));
      (twin ?? old)[old.matches("option") ? "selected" : "checked"] = true;
    }
  }

  function addParameters(rows) {
    const nameOf = (row) => row.querySelector("[name$='-name']").value.trim();
    const list = document.getElementById("rows-parameters");
    const present = new Set([...(list?.children ?? [])].map(nameOf));
    list?.append(...[...rows].filter((row) => !present.has(nameOf(row))));
  }

  form.addEventListener("htmx:afterSwap", ({ detail }) => {
    for (const template of all(":scope > template", detail.target)) {
      const { into, field, parameters, placeholder } = template.dataset;
      const place = field && form.querySelector(`.wz-field[data-place="${CSS.escape(field)}"]`);
      if (place) offer(place, template.content);
      const target = into && document.getElementById(into);
      if (target && target.innerHTML !== template.innerHTML) target.replaceChildren(template.content);
      if (placeholder) document.getElementById(placeholder).placeholder = template.content.textContent;
      // Those of a maintain that is no longer the chosen one come too late.
      if (parameters && parameters === form.elements["work-maintain-name"].value) addParameters(template.content.children);
      template.remove();
    }
    form.dispatchEvent(new Event("redrawn"));
  });

  form.addEventListener("input", ({ target }) => {
    target.closest("[data-suggested]")?.removeAttribute("data-suggested");
    // Only a success has a result to attach, and a new report is sent on failures alone.
    if (target.name?.endsWith("-attach_result") && target.checked) {
      target.closest(".wz-row").querySelector("[name$='-when'][value=ok]").checked = true;
    }
    // A first watch is checked every minute, unless its schedule has been touched.
    const first = (key) => form.elements[`schedules-first-${key}`];
    const typed = all("[data-place=schedules-first] :is([type=text], [type=time], [type=date])");
    if (target.name === "launch" && target.value === "file" && typed.length && typed.every((input) => input.value === input.defaultValue)) {
      first("kind").value = "every";
      first("every").value = "1";
      form.dispatchEvent(new Event("redrawn"));
    }
  });

  form.addEventListener("change", ({ target }) => {
    if (target.name === "type" || target.closest("[data-brings-parameters]")) {
      for (const row of all("[data-suggested]")) row.remove();
    }
    if (target.closest("[data-refreshes]")) refresh();
  });

  // What is made in another tab is offered on coming back.
  form.addEventListener("click", ({ target }) => target.closest("[data-elsewhere]") && addEventListener("focus", refresh));

  // Maintains are listed only once the page is drawn, since an application server may be slow.
  if (form.querySelector("[type=radio][value=maintain]:checked")) setTimeout(refresh);
});
