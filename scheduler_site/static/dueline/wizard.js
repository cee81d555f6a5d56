// The task wizard. The page is never drawn again, so an error loses nothing that was typed:
// the server answers with problems, and this puts each beside its field.
document.addEventListener("DOMContentLoaded", () => {
  const form = document.getElementById("wizard");
  const all = (selector, root = form) => [...root.querySelectorAll(selector)];
  const tabs = all("[role=tab]");
  const panelOf = (tab) => document.getElementById(tab.getAttribute("aria-controls"));
  const currentStep = () => tabs.findIndex((tab) => tab.ariaSelected === "true");
  const announce = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

  function openStep(step) {
    tabs.forEach((tab, index) => {
      tab.ariaSelected = index === step;
      tab.tabIndex = index === step ? 0 : -1;
      panelOf(tab).hidden = index !== step;
    });
    for (const button of all("[data-move]")) button.hidden = !tabs[step + +button.dataset.move];
    const goesOn = !!form.querySelector("[data-move='1']:not([hidden])");
    form.elements.save.classList.toggle("dl-primary", !goesOn);
  }

  // data-when="kind=every delay" shows an element while the field `kind` has one of those values;
  // data-when="kind", while it has any.
  function showWhatApplies() {
    const values = new FormData(form);
    for (const element of all("[data-when]")) {
      const [name, wanted] = element.dataset.when.split("=");
      element.hidden = wanted ? !wanted.split(" ").includes(values.get(name)) : !values.get(name);
    }
  }

  function reveal(element) {
    const step = tabs.findIndex((tab) => panelOf(tab).contains(element));
    if (step >= 0) openStep(step);
    for (let at = element; at; at = at.parentElement) if (at.matches("details")) at.open = true;
    element.scrollIntoView({ block: "center" });
    focusIn(element);
  }

  function focusIn(element) {
    const controls = all("input:not([type=hidden], [type=radio]:not(:checked)), select, textarea", element);
    controls.find((control) => control.checkVisibility())?.focus();
  }

  // A problem names its places from the narrowest to the widest; the first that shows takes it.
  function placeOf(problem) {
    return problem.dataset.places
      .split(" ")
      .map((name) => form.querySelector(`[data-place="${CSS.escape(name)}"]`))
      .find((place) => place && !place.closest("[data-when][hidden]"));
  }

  function describe(control, change) {
    control.setAttribute("aria-describedby", change(control.getAttribute("aria-describedby")?.match(/\S+/g) ?? []).join(" "));
  }

  function clearProblems(root) {
    for (const message of all(".wz-problem", root)) message.remove();
    for (const control of all("[aria-invalid]", root)) {
      control.removeAttribute("aria-invalid");
      describe(control, (ids) => ids.filter((id) => !id.startsWith("problem-")));
    }
    for (const place of [root, ...all(".errors", root)]) place.classList.remove("errors");
  }

  function markSteps() {
    for (const tab of tabs) tab.classList.toggle("wz-faulty", !!panelOf(tab).querySelector(".wz-problem"));
    const summary = form.querySelector("#problems [data-summary]");
    if (summary && !form.querySelector(".wz-problem, #problems [data-places]")) summary.remove();
  }

  function showProblems() {
    clearProblems(form);
    for (const [index, problem] of all("#problems [data-places]").entries()) {
      const place = placeOf(problem);
      if (!place) continue;
      const message = Object.assign(document.createElement("p"), { className: "wz-problem", id: `problem-${index}` });
      message.textContent = problem.textContent;
      if (place.matches(".wz-field")) {
        place.append(message);
        place.classList.add("errors");
        for (const control of all("input, select, textarea", place)) {
          control.ariaInvalid = true;
          describe(control, (ids) => [message.id, ...ids]);
        }
      } else {
        place.prepend(message);
      }
      problem.remove();
    }
    for (const message of all(".wz-problem")) {
      for (let at = message; at; at = at.parentElement) if (at.matches("details")) at.open = true;
    }
    markSteps();
    const first = form.querySelector(".wz-problem");
    if (first) reveal(first.parentElement);
    else document.getElementById("problems").scrollIntoView({ block: "center" });
  }

  function changeRow(button) {
    const row = button.closest(".wz-row");
    const list = row.parentElement;
    if (row.querySelector("[data-refreshes]")) setTimeout(() => htmx.trigger("#offers", "refresh"));
    if (button.dataset.row === "remove") {
      row.remove();
      list.parentElement.querySelector(":scope > .wz-add button")?.focus();
    } else {
      if (button.dataset.row === "up") row.previousElementSibling?.before(row);
      else row.nextElementSibling?.after(row);
      button.focus();
    }
    markSteps();
    announce(list);
  }

  async function addRow(button) {
    const name = button.dataset.adds;
    const list = document.getElementById(`rows-${name}`);
    const last = list.lastElementChild;
    const twin = "once" in button.dataset && all("[type=hidden]", list).find((kind) => kind.name !== name && kind.value === button.value);
    if (twin) return focusIn(twin.parentElement);
    const values = { part: "row", list: name, choice: button.value };
    await htmx.ajax("POST", location.href, { source: button, target: list, swap: "beforeend", values });
    if (list.lastElementChild === last) return;
    focusIn(list.lastElementChild);
    announce(list);
  }

  form.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (tabs.includes(button)) openStep(tabs.indexOf(button));
    if (button?.dataset.opens) document.getElementById(`tab-${button.dataset.opens}`).click();
    if (button?.dataset.row) changeRow(button);
    if (button?.dataset.adds) addRow(button);
    if (button?.dataset.move) {
      openStep(currentStep() + +button.dataset.move);
      scrollTo(0, 0);
      panelOf(tabs[currentStep()]).focus({ preventScroll: true });
    }
  });

  form.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (move && tabs.includes(event.target)) {
      openStep((currentStep() + move + tabs.length) % tabs.length);
      tabs[currentStep()].focus();
    }
    // In a new task's earlier steps Enter goes on, so that half a task is not saved by accident.
    const next = form.querySelector("[data-move='1']:not([hidden])");
    if (event.key === "Enter" && event.target.matches("input") && next) {
      event.preventDefault();
      if (!event.target.list) next.click();
    }
  });

  // A parameter's text and its secret have a box each. What was typed goes with the chosen type.
  form.addEventListener("change", ({ target }) => {
    const prefix = target.name?.match(/^(parameters-\w+)-type$/)?.[1];
    if (!prefix) return;
    const boxes = ["value", "secret"].map((key) => form.elements[`${prefix}-${key}`]);
    const [from, to] = target.value === "secret" ? boxes : boxes.reverse();
    if (!to.value) [to.value, from.value] = [from.value, ""];
  });

  let unsaved = false;
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

  form.addEventListener("input", ({ target }) => {
    unsaved = true;
    showWhatApplies();
    const field = target.closest(".wz-field.errors");
    if (field) clearProblems(field);
    markSteps();
  });

  form.addEventListener("htmx:afterSwap", ({ detail }) => {
    showWhatApplies();
    if (detail.target.id === "problems") showProblems();
  });

  form.addEventListener("htmx:configRequest", ({ detail }) => {
    // Logging in again in another tab changes the token.
    const token = document.cookie.match(/(?:^|; )csrftoken=([^;]+)/);
    if (token && detail.verb === "post") detail.parameters.csrfmiddlewaretoken = token[1];
  });

  form.addEventListener("htmx:beforeRequest", (event) => {
    if (event.detail.elt !== form) return;
    // A date or a time that is half typed is posted as empty, which would silently drop it.
    const half = all("input").find((input) => input.validity.badInput && !input.closest("[data-when][hidden]"));
    if (half || form.elements.save.disabled) event.preventDefault();
    else form.elements.save.disabled = true;
    if (half) {
      reveal(half.parentElement);
      half.reportValidity();
    }
  });

  const unsent = document.getElementById("unsent");
  const isLogin = (xhr) => !!xhr.responseURL && new URL(xhr.responseURL).pathname === "/login/";

  // Only a refusal shows that nothing was saved. A lost answer or a proxy's error may follow a save.
  function showFailure(xhr) {
    const refusals = { 400: "unreadable", 403: "forbidden", 404: "gone", 413: "unreadable" };
    const cause = isLogin(xhr) ? "login" : (refusals[xhr.status] ?? "unknown");
    for (const text of all("[data-cause]", unsent)) text.hidden = text.dataset.cause !== cause;
    document.getElementById("problems").replaceChildren();
    unsent.hidden = false;
    return unsent;
  }

  form.addEventListener("htmx:afterRequest", ({ detail }) => {
    if (detail.requestConfig.elt !== form) return;
    // Once saved, the button stays off until the next page is there: a double click saves once.
    if (detail.xhr.getResponseHeader("HX-Redirect")) return;
    form.elements.save.disabled = false;
    // A button loses the focus when it is turned off.
    if (document.activeElement === document.body) form.elements.save.focus({ preventScroll: true });
    if (detail.successful) unsent.hidden = true;
    else showFailure(detail.xhr).scrollIntoView({ block: "center" });
  });

  document.addEventListener("htmx:beforeOnLoad", (event) => {
    const { xhr } = event.detail;
    if (xhr.getResponseHeader("HX-Redirect")) unsaved = false;
    // Other pages go to the login when it has run out. This one would lose what was typed.
    if (!isLogin(xhr)) return;
    event.preventDefault();
    showFailure(xhr);
  });

  form.addEventListener("redrawn", showWhatApplies);

  showWhatApplies();
  openStep(Math.max(0, tabs.findIndex((tab) => `#${tab.dataset.step}` === location.hash)));
});
