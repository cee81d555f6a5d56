// Stacked bars for each <canvas data-chart="URL">. The URL gives labels, and series with a tone.
addEventListener("load", () => {
  const REFRESH_MS = 60_000;
  const colour = (name) => getComputedStyle(document.body).getPropertyValue(name).trim();
  const TONES = { good: "#22a55b", warn: "#f0a726", bad: "#e5484d", odd: "#a855f7", plain: "#9ca3af" };

  Chart.defaults.font.family = "Inter";

  for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
    const axis = { stacked: true, border: { display: false } };
    const chart = new Chart(canvas, {
      type: "bar",
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "index", intersect: false },
        datasets: { bar: { maxBarThickness: 28, borderRadius: 2 } },
        plugins: {
          legend: { position: "bottom", labels: { boxWidth: 10, boxHeight: 10 } },
          tooltip: { filter: (item) => item.raw !== null },
        },
        scales: {
          x: { ...axis, grid: { display: false }, ticks: { maxRotation: 0, maxTicksLimit: 7 } },
          y: { ...axis, ticks: { maxTicksLimit: 5, precision: "whole" in canvas.dataset ? 0 : undefined } },
        },
      },
    });

    function paint() {
      const { x, y } = chart.options.scales;
      chart.options.color = x.ticks.color = y.ticks.color = y.title.color = colour("--dl-muted");
      y.grid.color = colour("--dl-line");
      chart.update();
    }

    async function load() {
      const response = await fetch(canvas.dataset.chart, { redirect: "manual" }).catch(() => null);
      if (!response?.ok) return;
      const { labels, series, unit } = await response.json();
      const datasets = series.map(({ label, tone, data }) => ({ label, data, backgroundColor: TONES[tone] }));
      chart.data = { labels, datasets };
      Object.assign(chart.options.scales.y.title, { display: Boolean(unit), text: unit });
      canvas.closest(".dl-chart").dataset.state = series.length ? "drawn" : "empty";
      paint();
    }

    new MutationObserver(paint).observe(document.documentElement, { attributeFilter: ["class"] });
    setInterval(() => document.hidden || load(), REFRESH_MS);
    load();
  }
});
