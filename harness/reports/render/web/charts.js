// Draws the charts of `layout/charts.py`. The dashboard listens for the events `pointchosen` and `rangechosen`.

const MAX_TICKS = 20;
const MIN_DRAG_PIXELS = 12;
const MAX_CLICK_PIXELS = 14;
const TIME_STEPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400];
const drawnCharts = new Map(); // by canvas

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function styleOf(style) {
  const line = (name) => ({ showLine: true, pointRadius: 0, pointHitRadius: 0, pointStyle: "line", borderColor: colour(name), borderWidth: 2 });
  const dots = (fill, radius) => ({
    backgroundColor: fill,
    borderWidth: 0,
    pointRadius: radius,
    pointHoverRadius: radius + 3,
    pointStyle: ({ raw }) => (raw?.isFar ? "triangle" : "circle"),
  });
  const band = { ...line("accent"), stepped: true, borderWidth: 0, pointStyle: "rect", backgroundColor: `${colour("accent")}28` };
  return {
    promoted: dots(colour("good"), 5),
    refused: dots(colour("bad"), 4),
    other: dots(`${colour("soft")}a0`, 3.5),
    unscored: { ...dots("transparent", 4), pointStyle: "crossRot", borderWidth: 1, borderColor: colour("soft"), yAxisID: "strip" },
    line: { ...line("accent"), stepped: true },
    area: { ...line("accent"), fill: "origin", backgroundColor: band.backgroundColor },
    band: { ...band, fill: "+1" },
    edge: band,
    limit: { ...line("warn"), borderDash: [6, 4], borderWidth: 1.5 },
  }[style];
}

// Times come shifted to the server's zone, so they are written as if they were UTC.
function describeTime(seconds, span) {
  const options = { timeZone: "UTC", hourCycle: "h23", hour: "2-digit", minute: "2-digit" };
  if (span < 600) options.second = "2-digit";
  if (span > 86_400) Object.assign(options, { day: "numeric", month: "short" });
  return new Date(seconds * 1000).toLocaleString("en-GB", options);
}

// The axes end at the data, so that a far point is on the edge. The library would then tick from that end.
function tickEvery(scale, step) {
  const first = Math.ceil(scale.min / step);
  const length = Math.min(Math.floor(scale.max / step) - first + 1, MAX_TICKS);
  scale.ticks = Array.from({ length }, (_, index) => ({ value: (first + index) * step }));
}

function roundTimes(scale) {
  const roughStep = (scale.max - scale.min) / Math.max(scale.chart.width / 130, 2);
  tickEvery(scale, TIME_STEPS.find((each) => each >= roughStep) ?? 86_400 * Math.ceil(roughStep / 86_400));
}

function roundNumbers(scale) {
  const roughStep = (scale.max - scale.min) / 6;
  const power = 10 ** Math.floor(Math.log10(roughStep));
  tickEvery(scale, power * [1, 2, 5, 10].find((factor) => factor * power >= roughStep));
}

function scaleOf(measure) {
  const scale = { type: "linear", bounds: "data", afterBuildTicks: roundNumbers, grid: { color: colour("rule") }, border: { display: false } };
  scale.ticks = { color: colour("soft"), maxRotation: 0 };
  if (measure === "time") {
    scale.afterBuildTicks = roundTimes;
    scale.ticks.callback = function (value) {
      return describeTime(value, this.max - this.min);
    };
  } else if (measure === "dollars") {
    scale.ticks.callback = (value) => `$${value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 6 })}`;
    scale.afterDataLimits = (each) => (each.min = Math.max(each.min, 0));
  } else if (measure === "order") {
    Object.assign(scale, { grid: { display: false }, ticks: { display: false } });
  } else {
    scale.ticks.callback = (value) => String(Number(value.toPrecision(12)));
  }
  return scale;
}

// A series' symbol is that of its first point, which may be a far one.
function legendOf(chart) {
  const items = Chart.defaults.plugins.legend.labels.generateLabels(chart).filter((item) => item.text);
  return items.map((item) => (item.pointStyle === "triangle" ? { ...item, pointStyle: "circle" } : item));
}

function optionsOf(data) {
  const scales = { x: scaleOf(data.x), y: { ...scaleOf(data.y), stack: "left", stackWeight: 7, weight: 1 } };
  if (data.series.some((series) => series.style === "unscored")) {
    const bare = { grid: { display: false }, border: { display: false }, ticks: { color: colour("soft"), callback: () => "none" } };
    scales.strip = { ...bare, type: "linear", axis: "y", position: "left", stack: "left", stackWeight: 1, min: -1, max: 2 };
    scales.strip.afterBuildTicks = (scale) => (scale.ticks = [{ value: 0 }]);
  }
  const callbacks = { title: ([item]) => item?.raw.id, label: (item) => item.raw.note.filter(Boolean) };
  return {
    animation: false,
    maintainAspectRatio: false,
    events: [], // the listeners below pick a point, for the pointer and the keyboard alike
    layout: { padding: { right: 8, top: 8 } },
    clip: false,
    scales,
    plugins: {
      legend: { position: "bottom", labels: { color: colour("soft"), usePointStyle: true, boxHeight: 7, generateLabels: legendOf } },
      tooltip: { displayColors: false, callbacks },
    },
  };
}

// The candidates' points, from left to right.
function pointsOf(chart) {
  const points = chart.data.datasets.flatMap((dataset, datasetIndex) =>
    dataset.data.map((raw, index) => ({ raw, datasetIndex, index, element: chart.getDatasetMeta(datasetIndex).data[index] })),
  );
  return points.filter(({ raw }) => raw.id).sort((one, other) => one.raw.x - other.raw.x || one.raw.number - other.raw.number);
}

function pointNear(chart, { offsetX, offsetY }) {
  const distance = ({ element }) => Math.hypot(element.x - offsetX, element.y - offsetY);
  return pointsOf(chart).filter((point) => distance(point) < MAX_CLICK_PIXELS).sort((one, other) => distance(one) - distance(other))[0];
}

function pick(drawn, point) {
  const { chart } = drawn;
  const active = point ? [{ datasetIndex: point.datasetIndex, index: point.index }] : [];
  drawn.pickedId = point?.raw.id;
  chart.canvas.classList.toggle("on-point", Boolean(point));
  chart.setActiveElements(active);
  chart.tooltip.setActiveElements(active, { x: 0, y: 0 });
  chart.update();
}

function announce(type, detail) {
  document.dispatchEvent(new CustomEvent(type, { detail }));
}

function openPoint(point) {
  if (point) announce("pointchosen", point.raw.id);
}

function zoom(chart, fromX, toX) {
  const isInside = ({ element }) => element.x >= Math.min(fromX, toX) && element.x <= Math.max(fromX, toX);
  const numbers = pointsOf(chart).filter(isInside).map(({ raw }) => raw.number);
  if (numbers.length > 1) announce("rangechosen", { from: Math.min(...numbers), to: Math.max(...numbers) });
}

const parentLines = {
  id: "parentLines",
  beforeDatasetsDraw(chart) {
    const points = new Map(pointsOf(chart).map((point) => [point.raw.id, point]));
    const [bold, faint] = [colour("accent"), `${colour("soft")}40`];
    const { ctx } = chart;
    for (const { raw, element, datasetIndex } of points.values()) {
      const isPromoted = chart.data.datasets[datasetIndex].style === "promoted";
      Object.assign(ctx, { strokeStyle: isPromoted ? bold : faint, lineWidth: isPromoted ? 2 : 1 });
      for (const parent of (raw.parents ?? []).map((id) => points.get(id)).filter(Boolean)) {
        ctx.beginPath();
        ctx.moveTo(parent.element.x, parent.element.y);
        ctx.lineTo(element.x, element.y);
        ctx.stroke();
      }
    }
  },
};

const dragShade = {
  id: "dragShade",
  afterDraw({ canvas, ctx, chartArea }) {
    const drag = drawnCharts.get(canvas)?.drag;
    if (!drag) return;
    ctx.fillStyle = `${colour("accent")}30`;
    ctx.fillRect(drag.from, chartArea.top, drag.to - drag.from, chartArea.height);
  },
};

function listen(drawn) {
  const { chart } = drawn;
  const { canvas } = chart;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    drawn.drag = { from: event.offsetX, to: event.offsetX };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const point = pointNear(chart, event);
    if (drawn.drag) drawn.drag.to = event.offsetX;
    if (drawn.drag || point?.raw.id !== drawn.pickedId) pick(drawn, point);
  });
  canvas.addEventListener("pointerup", (event) => {
    const from = drawn.drag?.from;
    drawn.drag = null;
    pick(drawn, undefined);
    if (from === undefined) return;
    if (Math.abs(event.offsetX - from) < MIN_DRAG_PIXELS) openPoint(pointNear(chart, event));
    else zoom(chart, from, event.offsetX);
  });
  for (const type of ["pointerleave", "pointercancel", "blur"]) {
    canvas.addEventListener(type, () => {
      drawn.drag = null;
      if (chart.canvas) pick(drawn, undefined);
    });
  }
  canvas.addEventListener("keydown", (event) => {
    const points = pointsOf(chart);
    const index = points.findIndex(({ raw }) => raw.id === drawn.pickedId);
    const last = points.length - 1;
    const target = { ArrowLeft: index < 0 ? last : index - 1, ArrowRight: index + 1, Home: 0, End: last }[event.key];
    if (event.key === "Enter") openPoint(points[index]);
    if (!points[target]) return;
    event.preventDefault();
    pick(drawn, points[target]);
    canvas.ariaLabel = [points[target].raw.id, ...points[target].raw.note].join(". ");
  });
}

function drawCharts({ anew = false } = {}) {
  for (const [canvas, { chart }] of drawnCharts) {
    if (canvas.isConnected) continue;
    chart.destroy();
    drawnCharts.delete(canvas);
  }
  for (const canvas of document.querySelectorAll(".chart canvas")) {
    const json = canvas.parentElement.dataset.chart;
    let drawn = drawnCharts.get(canvas);
    if (drawn?.json === json && !anew) continue;
    const data = JSON.parse(json);
    const datasets = data.series.map(({ label, style, points }) => ({ label, style, data: points, ...styleOf(style) }));
    if (drawn) {
      const { pickedId } = drawn;
      pick(drawn, undefined);
      drawn.chart.data.datasets = datasets;
      drawn.chart.options = optionsOf(data);
      drawn.chart.update();
      if (pickedId) pick(drawn, pointsOf(drawn.chart).find(({ raw }) => raw.id === pickedId));
    } else {
      drawn = { chart: new Chart(canvas, { type: "scatter", data: { datasets }, options: optionsOf(data), plugins: [parentLines, dragShade] }) };
      drawnCharts.set(canvas, drawn);
      if (data.y === "score") listen(drawn);
    }
    drawn.json = json;
  }
}

Chart.defaults.font.family = "system-ui, sans-serif";
drawCharts();
document.addEventListener("pageshown", () => drawCharts());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawCharts({ anew: true }));
