// A button acts once, and only on the row that the user was aiming at.
(() => {
  const ACTING = "button:is([formaction], [hx-post]), form[data-once] button, dialog form button";
  // Long enough to notice that something else is under the pointer.
  const HELD_MS = 500;
  let leaving = false;

  // Until the next page is there, nothing more is sent.
  function leave() {
    leaving = true;
    sessionStorage.setItem("pressed", "");
    setTimeout(() => (leaving = false), 10_000);
  }

  function disable(buttons) {
    for (const button of buttons) button.setAttribute("aria-disabled", "true");
  }

  function hold(buttons) {
    disable(buttons);
    setTimeout(() => buttons.forEach((button) => button.removeAttribute("aria-disabled")), HELD_MS);
  }

  // The second half of a double click may land on the next page, where the next row has moved up.
  document.addEventListener(
    "click",
    (event) => {
      const button = event.target.closest(ACTING);
      // The keyboard's clicks count as 0, and its focus follows a row that moves.
      if (button && event.detail > (button.hasAttribute("aria-disabled") ? 0 : 1)) {
        event.preventDefault();
        event.stopPropagation();
      }
    },
    true,
  );

  // Not every second click is counted as one. So the page that follows a press holds its buttons,
  // each from the moment that it is drawn.
  if (sessionStorage.getItem("pressed") !== null) {
    sessionStorage.removeItem("pressed");
    const parsing = new MutationObserver(() => disable(document.querySelectorAll(ACTING)));
    parsing.observe(document.body, { childList: true, subtree: true });
    addEventListener("DOMContentLoaded", () => {
      parsing.disconnect();
      hold(document.querySelectorAll(ACTING));
    });
  }

  // A refresh can move another row's button under the pointer, too.
  const rowButtons = (region) => [...(region.closest("main") ?? region).querySelectorAll(ACTING)].filter((button) => button.closest("li, tr"));
  const placeOf = (button) => `${button.formAction} ${button.ariaLabel} ${button.getBoundingClientRect().top + scrollY}`;
  const placesBefore = new WeakMap();

  document.addEventListener("htmx:beforeSwap", ({ detail: { target } }) => {
    if (target.hasAttribute("data-live")) placesBefore.set(target, new Set(rowButtons(target).map(placeOf)));
  });

  document.addEventListener("htmx:afterSwap", ({ target }) => {
    const before = placesBefore.get(target);
    if (before) hold(rowButtons(target).filter((button) => !before.has(placeOf(button))));
  });

  document.addEventListener("submit", (event) => {
    if (!event.target.hasAttribute("data-once")) return;
    if (leaving) event.preventDefault();
    leave();
  });

  document.addEventListener("htmx:beforeRequest", (event) => leaving && event.preventDefault());
  document.addEventListener("htmx:afterRequest", ({ detail }) => detail.xhr.getResponseHeader("HX-Redirect") && leave());
  addEventListener("pageshow", () => (leaving = false));
})();
