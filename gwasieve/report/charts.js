// Draws the charts of chart.py on a canvas.

const data = JSON.parse(document.getElementById("data").textContent, (_, value) =>
  value?.float32 === undefined
    ? value
    : new Float32Array(Uint8Array.from(atob(value.float32), (letter) => letter.charCodeAt(0)).buffer),
);
const FONT = "11px system-ui, sans-serif";
const SLANT = (55 * Math.PI) / 180;
const SCALES = {
  linear: (value) => value,
  log: Math.log,
  symlog: (value) => (value <= data.linearUpTo ? value / data.linearUpTo / 0.9 : 1 / 0.9 + Math.log10(value / data.linearUpTo)),
};

// Strings among the children become text, never markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function fitAxis(axis, layers, side) {
  let most = 1;
  if (!axis.limits) for (const layer of layers) for (const at of layer.rows) most = Math.max(most, layer[side][at]);
  const [low, high] = axis.limits ?? [0, most * (most > 2 * data.linearUpTo ? 1.15 : 1.06)];
  let ticks = axis.ticks;
  if (!ticks) {
    const power = 10 ** Math.floor(Math.log10((high - low) / 7));
    const step = [1, 2, 5, 10].find((digit) => (high - low) / (digit * power) <= 7) * power;
    ticks = Array.from({ length: 8 }, (_, index) => +((Math.ceil(low / step) + index) * step).toPrecision(10));
  }
  const scale = SCALES[axis.scale];
  const share = (value) => (scale(value) - scale(low)) / (scale(high) - scale(low));
  const named = ticks.map((value, index) => ({ share: share(value), name: axis.names?.[index] ?? value.toLocaleString("en") }));
  return { ...axis, high, share, ticks: named.filter((tick) => tick.share >= 0 && tick.share <= 1) };
}

function stroke(pen, points, colour, width = 1, dashes = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.setLineDash(dashes);
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.stroke();
}

function write(pen, text, x, y, textAlign, angle = 0) {
  pen.save();
  Object.assign(pen, { textAlign, textBaseline: "middle", fillStyle: "#3b4652" });
  pen.translate(x, y);
  pen.rotate(-angle);
  pen.fillText(text, 0, 0);
  pen.restore();
}

function drawAxes(pen, x, y, { left, right, top, bottom }, height) {
  let taken = -Infinity;
  for (const { share, name } of x.ticks) {
    const at = left + share * (right - left);
    const half = pen.measureText(name).width / 2 + 3;
    if (!x.lists && at - half < taken) continue;
    stroke(pen, [[at, x.lists ? top : bottom], [at, bottom + 4]], x.lists ? "#eceff2" : "#868e96");
    write(pen, name, at, bottom + (x.lists ? 8 : 13), x.lists ? "right" : "center", x.lists ? SLANT : 0);
    taken = at + half;
  }
  taken = Infinity;
  for (const { share, name } of y.ticks) {
    const at = bottom - share * (bottom - top);
    if (!y.lists && at > taken - 13) continue;
    stroke(pen, [[left, at], [right, at]], "#eceff2");
    write(pen, name, left - 6, at, "right");
    taken = at;
  }
  stroke(pen, [[left, top], [left, bottom], [right, bottom]], "#868e96");
  write(pen, x.label, (left + right) / 2, height - 9, "center");
  write(pen, y.label, 8, (top + bottom) / 2, "center", Math.PI / 2);
}

function drawLayer(pen, layer, point, box, farthest) {
  const { mark, x, y, rows, colour, size } = layer;
  const [firstX, firstY] = point(x[0], y[0]);
  pen.fillStyle = colour;
  if (mark === "floor") pen.fillRect(box.left + 1, firstY, box.right - box.left, box.bottom - firstY - 1);
  if (mark === "level") stroke(pen, [[box.left, firstY], [box.right, firstY]], colour, 1, [4, 4]);
  if (mark === "upright") stroke(pen, [[firstX, box.top], [firstX, box.bottom]], colour, 1, [4, 4]);
  if (mark === "diagonal") stroke(pen, [point(0, 0), point(farthest, farthest)], colour, 1, [4, 4]);
  if (mark === "line") stroke(pen, rows.map((at) => point(x[at], y[at])), colour, size);
  if (mark === "bars") for (const at of rows) stroke(pen, [point(x[at], y[at]), point(layer.x_end[at], y[at])], colour, size);
  if (mark !== "dots" && mark !== "rings") return;
  stroke(pen, [], colour, 1.5);
  for (const at of rows) {
    pen.beginPath();
    pen.arc(...point(x[at], y[at]), (size[at] ?? size) / 2, 0, 2 * Math.PI);
    mark === "dots" ? pen.fill() : pen.stroke();
  }
}

function showTips(canvas, layers, point) {
  const tip = document.getElementById("tip");
  const spots = layers.flatMap((layer) => (layer.tips ? layer.rows.map((at) => [...point(layer.x[at], layer.y[at]), layer.tips[at]]) : []));
  canvas.onpointerleave = () => (tip.hidden = true);
  canvas.onpointermove = canvas.onclick = (event) => {
    const spot = spots.find(([x, y]) => Math.hypot(x - event.offsetX, y - event.offsetY) < 9);
    Object.assign(tip, { hidden: !spot, textContent: spot?.[2] ?? "" });
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 10, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${event.clientY + 14}px`;
  };
}

function drawChart(figure, chart, diagnosis) {
  const layers = chart.layers
    .map((layer) => ({ ...layer, rows: [...layer.x.keys()].filter((at) => !layer.diagnosis || layer.diagnosis[at] === diagnosis) }))
    .filter((layer) => layer.rows.length);
  const [x, y] = [fitAxis(chart.x, layers, "x"), fitAxis(chart.y, layers, "y")];
  const canvas = element("canvas", { role: "img", ariaLabel: figure.previousElementSibling.textContent });
  const pen = Object.assign(canvas.getContext("2d"), { font: FONT });
  const widest = (axis) => Math.max(0, ...axis.ticks.map((tick) => pen.measureText(tick.name).width));
  const below = x.lists ? 20 + widest(x) * Math.sin(SLANT) : 42;
  const left = Math.max(widest(y) + (y.label ? 28 : 10), x.lists ? widest(x) * Math.cos(SLANT) : 0);
  const width = Math.max(figure.clientWidth, left + (x.lists ? 15 * x.ticks.length : 120) + 18);
  const height = chart.height + below - (x.lists ? 100 : 42);
  const box = { left, right: width - 18, top: 10, bottom: height - below };
  const point = (a, b) => [left + x.share(a) * (box.right - left), box.bottom - y.share(b) * (box.bottom - box.top)];

  const sharpness = Math.max(2, devicePixelRatio);
  Object.assign(canvas, { width: width * sharpness, height: height * sharpness });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  pen.scale(sharpness, sharpness);
  pen.font = FONT;
  drawAxes(pen, x, y, box, height);
  for (const layer of layers) drawLayer(pen, layer, point, box, Math.min(x.high, y.high));
  showTips(canvas, layers, point);

  const keys = layers
    .filter((layer, index) => layer.label && layer.label !== layers[index - 1]?.label)
    .map((layer) => element("span", {}, element("i", { className: layer.mark, style: `color: ${layer.colour}` }), layer.label));
  const legend = element("div", { className: "legend" }, ...keys);
  figure.replaceChildren(legend, element("div", { className: "scroller" }, canvas), element("figcaption", {}, chart.note));
}
