// Regions that refresh themselves (`data-live`), dialogs, and buttons that post once.
(() => {
  const STOP_POLLING = 286;
  let leaving = false;
  const isLive = (element) => element.hasAttribute?.("data-live");
  const show = (id, shown) => document.getElementById(id)?.toggleAttribute("hidden", !shown);

  // Until the next page is there, nothing more is sent.
  function leave() {
    leaving = true;
    setTimeout(() => (leaving = false), 10_000);
  }

  const controls = (region) => [...region.querySelectorAll("a, button, input, summary, [tabindex]")];
  const identity = (control) =>
    [
      control.getAttribute("href"),
      control.getAttribute("formaction"),
      control.name === "request_key" ? "" : control.value,
      control.id,
      control.className,
    ].join();

  // What the reader has done to a region, so that it can be done again to its successor.
  function remember(region) {
    const ticked = new Set([...region.querySelectorAll("input:checked")].map(identity));
    const focused = region.contains(document.activeElement) && identity(document.activeElement);
    const open = [...region.querySelectorAll("details[id][open]")].map((details) => details.id);
    const scrolled = [...region.querySelectorAll("[id]")]
      .map((box) => [box.id, box.scrollLeft, box.scrollTop])
      .filter(([, left, top]) => left || top);
    return () => {
      for (const box of region.querySelectorAll("[type=checkbox]")) box.checked = ticked.has(identity(box));
      for (const id of open) document.getElementById(id)?.setAttribute("open", "");
      for (const [id, left, top] of scrolled) document.getElementById(id)?.scrollTo(left, top);
      controls(region).find((control) => identity(control) === focused)?.focus({ preventScroll: true });
      document.dispatchEvent(new Event("ticks-restored"));
    };
  }

  function isInUse(region) {
    const selection = getSelection();
    return region.querySelector(":active") || (!selection.isCollapsed && region.contains(selection.anchorNode));
  }

  const restorers = new WeakMap();

  document.addEventListener("htmx:beforeRequest", (event) => {
    if (leaving || (isLive(event.target) && document.hidden)) event.preventDefault();
  });

  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (new URL(detail.xhr.responseURL).pathname === "/login/") {
      detail.shouldSwap = false;
      location.reload();
    } else if (isLive(detail.target) && detail.shouldSwap) {
      if (detail.xhr.status !== STOP_POLLING && isInUse(detail.target)) detail.shouldSwap = false;
      else restorers.set(detail.target, remember(detail.target));
    }
  });

  document.addEventListener("htmx:afterSwap", ({ target }) => {
    restorers.get(target)?.();
    restorers.delete(target);
    if (target.id === "dialog" && !target.open) target.showModal();
  });

  document.addEventListener("htmx:afterRequest", ({ target, detail }) => {
    const status = detail.xhr.status;
    if (detail.xhr.getResponseHeader("HX-Redirect")) {
      leave();
    } else if (target.id === "pulse") {
      show("offline", status === 0 || status >= 500);
    } else if (isLive(target) && (status === 403 || status === 404)) {
      target.removeAttribute("data-live");
      target.setAttribute("hx-disable", "");
      htmx.process(target);
      show("gone", true);
    } else if (detail.failed && detail.target.id === "dialog" && status > 0) {
      // The whole page for that address says what went wrong.
      location.assign(detail.xhr.responseURL);
    }
  });

  document.addEventListener("submit", (event) => {
    if (!event.target.hasAttribute("data-once")) return;
    if (leaving) event.preventDefault();
    leave();
  });

  document.addEventListener("change", ({ target }) => {
    if (target.matches("[data-filters] select")) target.form.requestSubmit();
  });

  document.addEventListener("click", (event) => {
    const dialog = event.target.closest("[data-close]")?.closest("dialog");
    if (!dialog) return;
    event.preventDefault();
    dialog.close();
  });

  // Unfold's folding menus in the sidebar answer only to a mouse.
  addEventListener("DOMContentLoaded", () => {
    for (const toggle of document.querySelectorAll("#nav-sidebar :is(div, h2)[x-on\\:click]")) {
      Object.assign(toggle, { tabIndex: 0, role: "button" });
      toggle.addEventListener("keydown", ({ key }) => ["Enter", " "].includes(key) && toggle.click());
    }
  });

  addEventListener("load", () => {
    const step = document.querySelector("#graph [aria-current]");
    const box = step?.closest("#graph");
    box?.scrollTo(
      step.offsetLeft + step.offsetWidth + 32 - box.clientWidth,
      step.offsetTop + step.offsetHeight + 32 - box.clientHeight,
    );
  });

  addEventListener("pageshow", () => (leaving = false));
})();
