// Gives the focus back when the element that had it is replaced, or its dialog closes.
(() => {
  const CONTROLS = "a[href], button, input:not([type=hidden]), select, textarea, summary, [tabindex='0']";
  // These come and go over the page, and the focus returns from them to the page.
  const PASSING = "dialog, #outcome";
  const NAMING = ["id", "href", "formaction", "hx-get", "hx-post", "name", "aria-label"];
  const controlsOfPage = () => [...document.querySelectorAll(`#main :is(${CONTROLS})`)].filter((each) => !each.closest(PASSING));

  // What a control does. Its look is no part of that, since it changes with a status.
  const identity = (control) =>
    [control.localName, control.name === "request_key" ? "" : control.value, ...NAMING.map((name) => control.getAttribute(name))].join();

  let focused, place;

  function note(element) {
    focused = element;
    if (!element?.closest(PASSING)) place = element && { element, controls: controlsOfPage() };
  }

  function byIdentity(controls) {
    const groups = new Map();
    for (const control of controls) {
      const key = identity(control);
      groups.set(key, [...(groups.get(key) ?? []), control]);
    }
    return groups;
  }

  // If the control is gone, the link before it stands in. A button must not: Enter would act on another row.
  function successor({ element, controls }) {
    const [before, now] = [controls, controlsOfPage()].map(byIdentity);
    const twinOf = (old) => {
      const twins = now.get(identity(old)) ?? [];
      return old.isConnected ? old : (twins[before.get(identity(old))?.indexOf(old)] ?? twins[0]);
    };
    const links = controls.slice(0, controls.indexOf(element) + 1).filter((each) => each.matches("main a"));
    const standIns = [element, ...links.reverse()].map(twinOf);
    return standIns.find((each) => each?.checkVisibility()) ?? document.getElementById("page-title");
  }

  function restore() {
    if (!focused || (focused.isConnected && !focused.closest("dialog:not([open])"))) return;
    const dialog = document.querySelector("dialog[open]");
    if (dialog) (dialog.querySelector("[aria-invalid=true], [autofocus]") ?? dialog.querySelector(CONTROLS))?.focus();
    else if (place) successor(place)?.focus({ preventScroll: true });
  }

  document.addEventListener("focusin", ({ target }) => note(target));
  // A click beside all controls drops the focus on purpose. Safari gives none to a clicked button.
  document.addEventListener("pointerdown", ({ target }) => target.closest(PASSING) || note(target.closest(CONTROLS)));
  document.addEventListener("close", restore, true);
  new MutationObserver(restore).observe(document.documentElement, { childList: true, subtree: true });
})();
