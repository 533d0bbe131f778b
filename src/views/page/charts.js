// The overview of a page with scores. Every bar and line of it is a link into the text.
const LIST_SIZE = 6;
const POSITION_BINS = 48;

function linkTo(row, selector, ...children) {
  return Object.assign(make(selector, ...children), { href: `#t${row}` });
}

function forEachScored(visit) {
  for (const run of runs.filter((run) => !isWrongChoice(run))) {
    for (let row = run.first; row < run.end; ++row) {
      if (!Number.isNaN(losses[row])) visit(row, run.doc, run.index + row - run.first);
    }
  }
}

// Groups the scored tokens by a key, and notes each group's first and worst token.
function groupLosses(keyOf) {
  const groups = new Map();
  forEachScored((row, doc, index) => {
    const key = keyOf(losses[row], doc, index);
    let group = groups.get(key);
    if (!group) groups.set(key, (group = { key, first: row, worst: row, count: 0, sum: 0 }));
    if (losses[row] > losses[group.worst]) group.worst = row;
    group.count += 1;
    group.sum += losses[row];
  });
  for (const group of groups.values()) group.mean = group.sum / group.count;
  return groups;
}

const panel = (title, note, ...children) => make("section.panel", make("h2", title, make("small", note)), ...children);

// A bar is {value, loss, row, title}, or undefined for a gap.
function barChart(bars, formatValue, ticks) {
  const greatest = Math.max(0, ...bars.map((bar) => bar?.value).filter(Number.isFinite));
  const links = bars.map((bar) => {
    if (!bar) return make("span");
    const fill = make("i");
    fill.style.height = `${Math.min(100, (100 * bar.value) / greatest) || 0}%`;
    fill.style.backgroundColor = colorOfLoss(bar.loss);
    return Object.assign(linkTo(bar.row, "a", fill), { title: bar.title, tabIndex: -1 });
  });
  return make(
    "div.chart",
    make("div.values", make("span", formatValue(greatest)), make("span", "0")),
    make("div.bars", ...links),
    make("div.ticks", ...ticks.map((tick) => make("span", tick))),
  );
}

function histogram() {
  const [WIDTH, BINS] = [0.5, 32];
  const groups = groupLosses((loss) => Math.min(Math.floor(Math.max(loss, 0) / WIDTH), BINS - 1));
  const bars = Array.from({ length: BINS }, (_, bin) => {
    const group = groups.get(bin);
    const range = bin === BINS - 1 ? `${bin * WIDTH} or more` : `${bin * WIDTH} to ${(bin + 1) * WIDTH}`;
    const title = `${range} nats: ${withCommas(group?.count)} tokens`;
    return group && { value: group.count, loss: bin * WIDTH, row: group.first, title };
  });
  return panel("Losses", "tokens, by nats", barChart(bars, withCommas, ["0", "4", "8", "12", "16+"]));
}

function lossByPosition() {
  const positions = runs.reduce((most, run) => Math.max(most, run.index + run.end - run.first), 0);
  const width = Math.ceil(positions / POSITION_BINS);
  const groups = groupLosses((loss, doc, index) => Math.floor(index / width));
  const bars = Array.from({ length: Math.ceil(positions / width) }, (_, bin) => {
    const group = groups.get(bin);
    if (!group) return undefined;
    const range = width === 1 ? `position ${bin}` : `positions ${bin * width} to ${(bin + 1) * width - 1}`;
    return { value: group.mean, loss: group.mean, row: group.worst, title: `${range}: ${formatNats(group.mean)} nats` };
  });
  const ticks = [0, Math.round((bars.length * width) / 2), bars.length * width].map(withCommas);
  return panel("Loss by position", "mean nats", barChart(bars, (nats) => formatNats(nats, 1), ticks));
}

// The text of the rows [first, end) that are in the same document as `row`, on one line.
function excerpt(row, first, end) {
  let text = "";
  for (let other = Math.max(first, 0); other < Math.min(end, ids.length); ++other) {
    const run = runOf(other);
    if (run.doc === runOf(row).doc && !isWrongChoice(run)) text += gapBefore(other) + textOf(other);
  }
  return withControlsShown(text.replace(/[\t\n\r ]+/g, " "));
}

function lossBadge(loss) {
  const badge = make("b", formatNats(loss));
  badge.style.backgroundColor = colorOfLoss(loss);
  return badge;
}

function surprisingTokens() {
  const worst = [];
  forEachScored((row) => {
    if (worst.length === LIST_SIZE && losses[row] <= losses[worst.at(-1)]) return;
    worst.push(row);
    worst.sort((a, b) => losses[b] - losses[a]).splice(LIST_SIZE);
  });
  const lines = worst.map((row) => {
    let first = row;
    while (textOf(first) === "" && first > 0) --first; // to the token that holds the character
    const own = excerpt(row, first, row + 1);
    const mark = make("mark", ...(textOf(first).trim() ? own : [visibleTextOf(ids[row])]));
    const context = [...excerpt(row, first - 4, first), mark, ...excerpt(row, row + 1, row + 12)];
    return linkTo(row, "a.line", lossBadge(losses[row]), Object.assign(make("span", ...context), { dir: "auto" }));
  });
  return panel("Most surprising tokens", "nats", ...lines);
}

function surprisingDocuments() {
  const groups = [...groupLosses((loss, doc) => doc).values()];
  if (groups.length < 2) return [];
  const lines = groups.sort((a, b) => b.mean - a.mean).slice(0, LIST_SIZE).map(({ key, first, mean }) => {
    const opening = Object.assign(make("span", ...excerpt(first, first - 1, first + 48)), { dir: "auto" });
    return linkTo(first, "a.line", lossBadge(mean), make("small", key), opening);
  });
  return panel("Most surprising documents", "mean nats", ...lines);
}

function showLegend() {
  const steps = SHADES.map((least, i) => {
    const step = make("span", i === SHADES.length - 1 ? `${least}+` : least);
    step.style.backgroundColor = colorOfLoss(least);
    return step;
  });
  byId("legend").append("loss in nats", make("span.scale", ...steps));
}

if (losses.some((loss) => !Number.isNaN(loss))) {
  byId("overview").append(...[histogram(), lossByPosition(), surprisingTokens(), surprisingDocuments()].flat());
  showLegend();
}
