// Regions that refresh themselves (`data-live`), and the filters above a list. A refresh also
// brings the region's further parts (`data-live-part`), which stand elsewhere in `main`.
(() => {
  // By default htmx takes up what a refresh has brought only 20 ms later. A link that is pressed
  // meanwhile would leave the page, and not open its dialog.
  htmx.config.defaultSettleDelay = 0;
  const STOP_POLLING = 286;
  // A network that drops packets gives no error by itself.
  const PATIENCE_MS = 60_000;
  const isLive = (element) => element.hasAttribute?.("data-live");
  const show = (id, shown) => document.getElementById(id)?.toggleAttribute("hidden", !shown);

  const identity = (box) => [box.id, box.name, box.value].join();

  // What the reader has done to a region, so that it can be done again to its successor. focus.js keeps the focus.
  function remember(region) {
    const ticked = new Set([...region.querySelectorAll("input:checked")].map(identity));
    const open = [...region.querySelectorAll("details[id][open]")].map((details) => details.id);
    const scrolled = [...region.querySelectorAll("[id]")]
      .map((box) => [box.id, box.scrollLeft, box.scrollTop])
      .filter(([, left, top]) => left || top);
    return () => {
      for (const box of region.querySelectorAll("[type=checkbox]")) box.checked = ticked.has(identity(box));
      for (const id of open) document.getElementById(id)?.setAttribute("open", "");
      for (const [id, left, top] of scrolled) document.getElementById(id)?.scrollTo(left, top);
      document.dispatchEvent(new Event("ticks-restored"));
    };
  }

  // A button is being pressed, or awaits the answer to its post, which needs the button on the page.
  const PRESSED = ":active, [hx-post].htmx-request";

  function isInUse(region) {
    const selection = getSelection();
    const parts = region.closest("main")?.querySelectorAll("[data-live-part]") ?? [];
    return [region, ...parts].some(
      (part) => part.querySelector(PRESSED) || (!selection.isCollapsed && part.contains(selection.anchorNode)),
    );
  }

  const restorers = new WeakMap();

  document.addEventListener("htmx:beforeRequest", (event) => {
    if (isLive(event.target) && document.hidden) event.preventDefault();
  });

  document.addEventListener("htmx:configRequest", ({ target, detail }) => {
    if (isLive(target) || detail.target.id === "dialog") detail.timeout = PATIENCE_MS;
  });

  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (new URL(detail.xhr.responseURL).pathname === "/login/") {
      detail.shouldSwap = false;
      location.reload();
    } else if (isLive(detail.target) && detail.shouldSwap) {
      if (detail.xhr.status !== STOP_POLLING && isInUse(detail.target)) detail.shouldSwap = false;
      else restorers.set(detail.target, remember(detail.target.closest("main") ?? detail.target));
    }
  });

  document.addEventListener("htmx:afterSwap", ({ target }) => {
    restorers.get(target)?.();
    restorers.delete(target);
  });

  document.addEventListener("htmx:afterRequest", ({ target, detail }) => {
    const status = detail.xhr.status;
    if (target.id === "pulse") {
      show("offline", status === 0 || status >= 500);
    } else if (isLive(target) && (status === 403 || status === 404)) {
      target.removeAttribute("data-live");
      target.setAttribute("hx-disable", "");
      htmx.process(target);
      show("gone", true);
    }
  });

  // Each arrow key or digit is a change, so only a filter that is picked with the pointer is applied at once.
  let typedIn;
  document.addEventListener("keydown", ({ target }) => (typedIn = target));
  document.addEventListener("pointerdown", () => (typedIn = null));
  document.addEventListener("change", ({ target }) => {
    if (target.matches("[data-filters] :is(select, [data-picked])") && target !== typedIn) target.form.requestSubmit();
  });

  // After Back, the browser brings back what was chosen for the list that came after this one.
  addEventListener("pageshow", ({ persisted }) => {
    if (persisted) for (const form of document.querySelectorAll("[data-filters]")) form.reset();
  });

  addEventListener("load", () => {
    const step = document.querySelector("#graph [aria-current]");
    const box = step?.closest("#graph");
    box?.scrollTo(
      step.offsetLeft + step.offsetWidth + 32 - box.clientWidth,
      step.offsetTop + step.offsetHeight + 32 - box.clientHeight,
    );
  });
})();
