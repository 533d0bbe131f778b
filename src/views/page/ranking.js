// Plots each model's KL, or without a baseline its perplexity, against its size.
const { models, has_baseline: hasBaseline, accuracy_name: accuracyName } = parse(dataElements("ranking")[0]);
const lossOf = (model) => (hasBaseline ? model.kl : model.perplexity);
const lossName = hasBaseline ? "KL" : "perplexity";
models.sort((a, b) => b.bytes - a.bytes);

// The axis is logarithmic, so it has no place for a model that equals the baseline.
const plotted = models.filter((model) => isNumber(lossOf(model)) && lossOf(model) > 0);

function draw(parent, tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return parent.appendChild(element);
}

// Leaves out the words that all names begin or end with: "Smol-Q4_0.gguf" beside "Smol-Q8_0.gguf" is "Q4_0".
function labelsOf(names, longest) {
  let words = names.map((name) => name.split(/(?<=[-/: ])|(?=\.[a-z])/));
  const allShare = (at) => words.every((own) => own.length > 1 && own.at(at) === words[0].at(at));
  while (names.length > 1 && allShare(0)) words = words.map((own) => own.slice(1));
  while (names.length > 1 && allShare(-1)) words = words.map((own) => own.slice(0, -1));
  return words.map((own) => {
    const letters = [...own.join("").replace(/(?<=.)[-/: ]$/, "")];
    const half = Math.floor(longest / 2);
    return (letters.length <= longest ? letters : [...letters.slice(0, half), "…", ...letters.slice(-half)]).join("");
  });
}

function linearTicks(low, high, count) {
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => (high - low) / each <= count);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function logTicks(low, high) {
  if (high / low < 10) return linearTicks(low, high, 7);
  const decades = Math.log10(high / low);
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power += Math.ceil(decades / 10))
    ticks.push(...(decades > 4 ? [1] : [1, 2, 5]).map((factor) => factor * 10 ** power));
  return ticks.filter((tick) => tick >= low && tick <= high);
}

// The least and the greatest of some values, with room around them.
function rangeOf(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const room = 0.08 * (high - low || Math.abs(high) || 1);
  return [low - room, high + room];
}

// Puts a label at the nearest place where it covers nothing, and joins it to its point if that is far.
function placeLabel(group, label, [x, y], taken, frame) {
  const width = label.getComputedTextLength();
  const isFree = (box) =>
    box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom &&
    taken.every((its) => box.right < its.left || box.left > its.right || box.bottom < its.top || box.top > its.bottom);
  const rises = Array.from({ length: 60 }, (_, i) => (i % 2 ? 1 : -1) * 8 * Math.ceil(i / 2));
  const boxes = [-8, ...rises].flatMap((rise) =>
    [x + 9, x - 9 - width].map((left) => ({ left, right: left + width, top: y + rise - 7, bottom: y + rise + 7 })),
  );
  const box = boxes.find(isFree) ?? boxes[0];
  taken.push(box);
  label.setAttribute("x", box.left);
  label.setAttribute("y", box.bottom - 3);
  if (Math.abs(box.top + 7 - y) <= 8) return;
  const end = { x2: box.left > x ? box.left - 1 : box.right + 1, y2: box.top + 7 };
  group.prepend(draw(group, "line", { class: "leader", x1: x, y1: y, ...end }));
}

function drawAxes(plot, frame, sizes, losses, across, up) {
  const [unit, unitName] = sizes[1] >= 1e9 ? [1e9, "GB"] : sizes[1] >= 1e6 ? [1e6, "MB"] : [1e3, "kB"];
  const short = (value) => String(Number(value.toPrecision(7)));
  for (const tick of linearTicks(Math.max(sizes[0], 0), sizes[1], (frame.right - frame.left) / 70)) {
    draw(plot, "line", { class: "grid", x1: across(tick), x2: across(tick), y1: frame.top, y2: frame.bottom });
    draw(plot, "text", { x: across(tick), y: frame.bottom + 16, "text-anchor": "middle" }, short(tick / unit));
  }
  for (const tick of logTicks(...losses.map(Math.exp))) {
    draw(plot, "line", { class: "grid", x1: frame.left, x2: frame.right, y1: up(tick), y2: up(tick) });
    draw(plot, "text", { x: frame.left - 6, y: up(tick) + 4, "text-anchor": "end" }, short(tick));
  }
  draw(plot, "text", { x: frame.right, y: frame.bottom + 34, "text-anchor": "end" }, `size in ${unitName}`);
  draw(plot, "text", { x: 0, y: 12 }, `${hasBaseline ? "mean KL" : lossName} on a log scale: lower is better`);
}

function drawPlot() {
  byId("plot")?.remove();
  if (plotted.length === 0) return;
  const width = table.clientWidth;
  const height = Math.max(320, Math.min(460, width / 2));
  const plot = draw(byId("content"), "svg", { id: "plot", width, height, role: "img" });
  plot.setAttribute("aria-label", `${lossName} against size. The table below has the same figures.`);
  table.before(plot);
  const frame = { left: 58, right: width - 16, top: 24, bottom: height - 40 };
  const sizes = rangeOf(plotted.map((model) => model.bytes));
  const spanOf = (loss, error) => [Math.max(loss - error, loss / 4), loss + error];
  const losses = rangeOf(plotted.flatMap((model) => spanOf(lossOf(model), model.kl_stderr ?? 0)).map(Math.log));
  const share = (value, [low, high]) => Math.min(Math.max((value - low) / (high - low), 0), 1);
  const across = (bytes) => frame.left + share(bytes, sizes) * (frame.right - frame.left);
  const up = (loss) => frame.bottom - share(Math.log(Math.max(loss, 0)), losses) * (frame.bottom - frame.top);
  const pointOf = (model) => [across(model.bytes), up(lossOf(model))];
  drawAxes(plot, frame, sizes, losses, across, up);
  const frontier = plotted.filter((model) => model.unbeaten).map(pointOf);
  draw(plot, "polyline", { class: "frontier", points: frontier.join(" ") });

  const taken = plotted.map(pointOf).map(([x, y]) => ({ left: x - 6, right: x + 6, top: y - 6, bottom: y + 6 }));
  const labels = labelsOf(plotted.map((model) => model.name), Math.min(32, width / 22));
  plotted.forEach((model, i) => {
    const [x, y] = pointOf(model);
    const group = draw(plot, "g", { class: model.unbeaten ? "model unbeaten" : "model" });
    draw(group, "title", {}, `${model.name}\n${sizeText(model.bytes)}, ${lossName} ${digits(lossOf(model), 4)}`);
    const error = model.kl_stderr;
    if (error > 0) draw(group, "line", { x1: x, x2: x, y1: up(model.kl - error), y2: up(model.kl + error) });
    draw(group, "circle", { cx: x, cy: y, r: 4.5 });
    placeLabel(group, draw(group, "text", {}, labels[i]), [x, y], taken, frame);

    const both = [group, table.querySelector("tbody").children[models.indexOf(model)]];
    const choose = (on) => () => both.forEach((element) => element.classList.toggle("chosen", on));
    for (const element of both) Object.assign(element, { onpointerenter: choose(true), onpointerleave: choose(false) });
  });
}

const percent = (value) => (isNumber(value) ? `${(100 * value).toFixed(1)}%` : "–");
const makeDot = (unbeaten) => make(unbeaten ? "span.dot.unbeaten" : "span.dot");
const table = makeTable(
  [
    ["model", (model) => [makeDot(model.unbeaten), make("bdi", model.name)], "name"],
    ["size", (model) => sizeText(model.bytes)],
    ["bits per weight", (model) => model.bits_per_weight.toFixed(2)],
    ["perplexity", (model) => digits(model.perplexity, 5)],
    accuracyName && [accuracyName.replaceAll("_", " "), (model) => percent(model.accuracy)],
    hasBaseline && ["mean KL", (model) => withError(model.kl, model.kl_stderr)],
    hasBaseline && ["same best guess", (model) => percent(model.top1_agreement)],
  ].filter(Boolean),
  models,
);
const remark = (model, text) => make("p", make("bdi", model.name), ` ${text}.`);
byId("content").append(
  table,
  ...models.filter((model) => model.note).map((model) => remark(model, `is ${model.note}`)),
  ...models
    .filter((model) => !plotted.includes(model))
    .map((model) => remark(model, `is not plotted, as its ${lossName} is ${digits(lossOf(model), 3)}`)),
);
byId("legend").append(
  make("span", makeDot(true), `no model of its size or less has a lower ${lossName}`),
  make("span", makeDot(false), "beaten"),
  hasBaseline ? make("span", "± and the whiskers are one standard error") : "",
);
drawPlot();
addEventListener("resize", drawPlot);
