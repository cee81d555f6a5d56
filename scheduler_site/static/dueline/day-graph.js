// The Day's graph. The server sends its nodes as links; dagre places them and Panzoom moves them.
(() => {
  const NODE = { width: 184, height: 50 };
  const MARGIN = 20;
  // Below this scale the names cannot be read, so a large graph opens on a part of itself.
  const READABLE = 0.7;
  const KEY_STEP = 80;
  const DRAGGED_PIXELS = 5;
  const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

  let box, canvas, panzoom, layout, pressedAt;

  // A refresh that changes no node and no edge keeps the layout, so that nothing moves.
  function layOut(ids, edges) {
    const shape = JSON.stringify([[...ids].sort(), edges.map(([from, to]) => `${from} ${to}`).sort()]);
    if (layout?.shape === shape) return;
    const graph = new dagre.graphlib.Graph();
    // The default ranker takes many seconds over a few hundred nodes.
    graph.setGraph({ rankdir: "LR", ranker: "tight-tree", nodesep: 12, edgesep: 3, ranksep: edges.length > ids.length * 1.5 ? 110 : 48 });
    for (const id of ids) graph.setNode(id, { ...NODE });
    for (const [from, to, kind] of edges) graph.setEdge(from, to, { weight: kind.includes("critical") ? 20 : 1 });
    dagre.layout(graph);
    layout = { shape, graph };
  }

  // From the right side of one node, through dagre's bends, to the left side of the other.
  function line(from, to) {
    const [start, end] = [layout.graph.node(from), layout.graph.node(to)];
    const bends = layout.graph.edge(from, to).points.slice(2, -2);
    const points = [{ x: start.x + NODE.width / 2, y: start.y }];
    // Every other bend lies in a column of nodes, and the line runs level past that column.
    bends.forEach(({ x, y }, index) => {
      if (index % 2 === 0) points.push({ x: x - NODE.width / 2, y }, { x: x + NODE.width / 2, y });
    });
    points.push({ x: end.x - NODE.width / 2 - 1, y: end.y });
    const curves = points.slice(1).map(({ x, y }, index) => {
      const before = points[index];
      const middle = (before.x + x) / 2;
      return `C${middle} ${before.y} ${middle} ${y} ${x} ${y}`;
    });
    return `M${points[0].x} ${points[0].y}${curves.join("")}m-5 -4l5 4l-5 4`;
  }

  function draw() {
    const view = panzoom && { scale: panzoom.getScale(), ...panzoom.getPan() };
    panzoom?.destroy();
    panzoom = null;
    canvas = document.querySelector("[data-day-graph]");
    if (!canvas) return;
    box = canvas.parentNode;
    const nodes = [...canvas.querySelectorAll("[data-node]")];
    const edges = JSON.parse(document.getElementById("day-edges").textContent);
    layOut(nodes.map((node) => node.dataset.node), edges);
    for (const node of nodes) {
      const { x, y } = layout.graph.node(node.dataset.node);
      node.style.cssText = `left:${x - NODE.width / 2}px;top:${y - NODE.height / 2}px;width:${NODE.width}px;height:${NODE.height}px`;
    }
    const svg = canvas.querySelector("svg");
    for (const [from, to, kind] of edges) {
      const path = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
      path.setAttribute("d", line(from, to));
      Object.assign(path.dataset, { ends: `${from} ${to}`, kind });
    }
    // A low graph gets a low box, with room for the buttons above it.
    box.style.setProperty("--needed", `${layout.graph.graph().height + 6 * MARGIN}px`);
    const { scale, x, y } = view ?? firstView();
    // Panzoom applies its start a frame later, which would flicker at each refresh.
    canvas.style.transform = `scale(${scale}) translate(${x}px, ${y}px)`;
    const options = { canvas: true, cursor: "grab", overflow: "clip", minScale: 0.02, maxScale: 2, pinchAndPan: true };
    panzoom = Panzoom(canvas, { ...options, startScale: scale, startX: x, startY: y });
    // Its own pan is set only by a timer, and must be right if another refresh comes first.
    panzoom.pan(x, y);
    box.dataset.drawn = "";
  }

  const centredOn = ({ x, y }, scale) => ({ scale, x: box.clientWidth / 2 - x, y: box.clientHeight / 2 - y });

  function wholeView() {
    const { width, height } = layout.graph.graph();
    const scale = Math.min(1, (box.clientWidth - 2 * MARGIN) / width, (box.clientHeight - 2 * MARGIN) / height);
    return centredOn({ x: width / 2, y: height / 2 }, scale);
  }

  function firstView() {
    const whole = wholeView();
    if (whole.scale >= READABLE) return whole;
    const view = centredOn(layout.graph.node(canvas.dataset.dayGraph), READABLE);
    // Rather than show empty space beyond the graph's edge, move the node off the centre.
    const within = (pan, side, length) => {
      const room = Math.max(length / 2 - (side / 2 - MARGIN) / READABLE, 0);
      const centred = side / 2 - length / 2;
      return Math.min(Math.max(pan, centred - room), centred + room);
    };
    const { width, height } = layout.graph.graph();
    return { ...view, x: within(view.x, box.clientWidth, width), y: within(view.y, box.clientHeight, height) };
  }

  function show({ scale, x, y }) {
    panzoom.zoom(scale);
    panzoom.pan(x, y);
  }

  const moves = {
    "+": () => panzoom.zoomIn(),
    "-": () => panzoom.zoomOut(),
    0: () => show(wholeView()),
    start: () => show(firstView()),
  };
  const isInGraph = (target) => panzoom && box.parentNode.contains(target);

  function highlight({ target }) {
    if (!panzoom) return;
    const id = target.closest?.("[data-node]")?.dataset.node;
    for (const path of canvas.querySelectorAll(".dl-lit")) path.classList.remove("dl-lit");
    for (const path of id ? canvas.querySelectorAll(`[data-ends~="${id}"]`) : []) path.classList.add("dl-lit");
  }

  addEventListener("DOMContentLoaded", draw);
  document.addEventListener("htmx:afterSwap", ({ target }) => target.id === "day" && draw());
  document.addEventListener("pointerover", highlight);
  document.addEventListener("focusin", highlight);
  document.addEventListener("pointerdown", (event) => (pressedAt = event), true);

  document.addEventListener(
    "click",
    (event) => {
      if (!isInGraph(event.target)) return;
      const dragged = event.detail && Math.hypot(event.x - pressedAt.x, event.y - pressedAt.y) > DRAGGED_PIXELS;
      // A drag that began on a node does not open it.
      if (dragged) {
        event.preventDefault();
        event.stopPropagation();
      } else moves[event.target.closest("[data-move]")?.dataset.move]?.();
    },
    true,
  );

  // The plain wheel goes on scrolling the page. A touchpad's pinch arrives with Ctrl.
  document.addEventListener(
    "wheel",
    (event) => isInGraph(event.target) && (event.ctrlKey || event.metaKey) && panzoom.zoomWithWheel(event),
    { passive: false },
  );

  document.addEventListener("keydown", (event) => {
    if (!isInGraph(event.target) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) {
      const [x, y] = ARROWS[event.key].map((sign) => (sign * KEY_STEP) / panzoom.getScale());
      panzoom.pan(x, y, { relative: true });
    } else if (event.key in moves) moves[event.key]();
    else return;
    event.preventDefault();
  });

  // Tab brings its node into view. The focus that a refresh restores does not.
  document.addEventListener("keyup", ({ key, target }) => {
    const node = key === "Tab" && isInGraph(target) && target.closest("[data-node]");
    if (node) show(centredOn(layout.graph.node(node.dataset.node), Math.max(panzoom.getScale(), READABLE)));
  });
})();
