// The Day's graph: zooming, and dragging to scroll. The server has placed its nodes and lines.
(() => {
  // Below this zoom the names cannot be read, so a large graph opens on a part of itself.
  const READABLE = 0.75;
  const LARGEST = 2;
  const STEP = 1.3;
  const DRAGGED_PIXELS = 5;

  // A refresh replaces all that is inside this region, and live.js restores the box's scroll.
  const region = document.getElementById("day");
  const box = () => document.getElementById("day-map");
  const canvas = () => region.querySelector("[data-day-graph]");
  const isInGraph = (target) => target.closest?.(".dl-map");
  let zoom, press;

  const wholeZoom = () =>
    Math.min(1, (box().offsetWidth - 1) / canvas().offsetWidth, (box().offsetHeight - 1) / canvas().offsetHeight);

  function centreOf(element) {
    const { left, top, width, height } = element.getBoundingClientRect();
    return { x: left + width / 2, y: top + height / 2 };
  }

  // What is at `fixed` on the screen stays there.
  function zoomTo(wanted, fixed = centreOf(box())) {
    const before = canvas().getBoundingClientRect();
    zoom = Math.min(Math.max(wanted, wholeZoom()), LARGEST);
    region.style.setProperty("--zoom", zoom);
    const after = canvas().getBoundingClientRect();
    const growth = after.width / before.width;
    box().scrollBy(
      after.left + (fixed.x - before.left) * growth - fixed.x,
      after.top + (fixed.y - before.top) * growth - fixed.y,
    );
  }

  function showFirstView() {
    zoomTo(READABLE);
    const node = centreOf(canvas().querySelector(`[data-node="${canvas().dataset.dayGraph}"]`));
    const middle = centreOf(box());
    box().scrollBy(node.x - middle.x, node.y - middle.y);
  }

  const moves = {
    "+": () => zoomTo(zoom * STEP),
    "-": () => zoomTo(zoom / STEP),
    0: () => zoomTo(wholeZoom()),
    start: showFirstView,
  };

  function highlight({ target }) {
    const id = target.closest?.("[data-node]")?.dataset.node;
    for (const path of region.querySelectorAll(".dl-lit")) path.classList.remove("dl-lit");
    for (const path of id ? region.querySelectorAll(`[data-ends~="${id}"]`) : []) path.classList.add("dl-lit");
  }

  // The day may have no graph until a refresh brings one.
  const open = () => box() && !zoom && showFirstView();
  addEventListener("DOMContentLoaded", open);
  region.addEventListener("htmx:afterSwap", open);
  region.addEventListener("pointerover", highlight);
  region.addEventListener("focusin", highlight);

  // A finger scrolls the box by itself, and so does a mouse on a scroll bar.
  document.addEventListener("pointerdown", ({ target, pointerType, button, x, y, offsetX, offsetY }) => {
    const isOnBar = target === box() && (offsetX >= target.clientWidth || offsetY >= target.clientHeight);
    const canDrag = pointerType === "mouse" && button === 0 && box()?.contains(target) && !isOnBar;
    press = canDrag && { x, y, left: box().scrollLeft, top: box().scrollTop };
  });
  document.addEventListener("pointermove", ({ x, y, buttons }) => {
    if (!press || !buttons) return;
    press.isDrag ||= Math.hypot(x - press.x, y - press.y) > DRAGGED_PIXELS;
    if (press.isDrag) box()?.scrollTo(press.left + press.x - x, press.top + press.y - y);
  });

  region.addEventListener(
    "click",
    (event) => {
      // A drag that began on a node does not open it. A click by keyboard has no detail.
      if (event.detail && press?.isDrag) {
        event.preventDefault();
        event.stopPropagation();
      } else moves[event.target.closest("[data-move]")?.dataset.move]?.();
    },
    true,
  );

  // A touchpad's pinch arrives as a wheel with Ctrl.
  region.addEventListener(
    "wheel",
    (event) => {
      if (!isInGraph(event.target) || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      zoomTo(zoom * STEP ** Math.min(Math.max(-event.deltaY / 30, -1), 1), event);
    },
    { passive: false },
  );

  region.addEventListener("keydown", (event) => {
    if (!isInGraph(event.target) || event.ctrlKey || event.metaKey || event.altKey) return;
    moves[event.key]?.();
  });
})();
