// The overview of a page with scores. Every bar and line of it is a link into the text.
const LIST_SIZE = 6;
const POSITION_BINS = 48;

function linkTo(row, selector, ...children) {
  return Object.assign(make(selector, ...children), { href: `#t${row}` });
}

function forEachScored(visit) {
  for (const run of runs.filter((run) => !isWrongChoice(run))) {
    for (let row = run.first; row < run.end; ++row) {
      if (!Number.isNaN(losses[row])) visit(row, run.doc, run.position + row - run.first);
    }
  }
}

const sizeOf = (row) => Math.abs(measure.values[row]);

// Groups the scored tokens by a key, and notes each group's first token and its greatest.
function groupValues(keyOf) {
  const groups = new Map();
  forEachScored((row, doc, position) => {
    const key = keyOf(measure.values[row], doc, position);
    let group = groups.get(key);
    if (!group) groups.set(key, (group = { key, first: row, greatest: row, count: 0, sum: 0 }));
    if (sizeOf(row) > sizeOf(group.greatest)) group.greatest = row;
    group.count += 1;
    group.sum += measure.values[row];
  });
  for (const group of groups.values()) group.mean = group.sum / group.count;
  return groups;
}

const panel = (title, note, ...children) => make("section.panel", make("h2", title, make("small", note)), ...children);

// A bar is {value, nats, row, title}, or undefined for a gap. Its nats give its colour.
function barChart(bars, formatValue, ticks) {
  const values = bars.map((bar) => bar?.value).filter(Number.isFinite);
  const [least, greatest] = [Math.min(0, ...values), Math.max(0, ...values)];
  const heightOf = (value) => (100 * (Math.min(Math.max(value, least), greatest) - least)) / (greatest - least) || 0;
  const links = bars.map((bar) => {
    if (!bar) return make("span");
    const fill = make("i");
    fill.style.bottom = `${heightOf(Math.min(bar.value, 0))}%`;
    fill.style.height = `${Math.abs(heightOf(bar.value) - heightOf(0))}%`;
    fill.style.backgroundColor = measure.colorOf(bar.nats);
    return Object.assign(linkTo(bar.row, "a", fill), { title: bar.title, tabIndex: -1 });
  });
  const plot = make("div.bars", ...links);
  plot.style.setProperty("--zero", `${heightOf(0)}%`);
  return make(
    "div.chart",
    make("div.values", ...[greatest, least].map((value) => make("span", value === 0 ? "0" : formatValue(value)))),
    plot,
    make("div.ticks", ...ticks.map((tick) => make("span", tick))),
  );
}

function histogram(title) {
  const { edges, label, isSigned } = measure;
  const last = HISTOGRAM_BARS - 1;
  const groups = groupValues((value) => Math.min(lastAtMost(edges, value, (edge) => edge), last));
  const bars = Array.from({ length: HISTOGRAM_BARS }, (_, bar) => {
    const group = groups.get(bar);
    if (!group) return undefined;
    const [from, to] = [label(edges[bar]), label(edges[bar + 1])];
    const range = bar === last ? `${from} or more` : bar === 0 && isSigned ? `under ${to}` : `${from} to ${to}`;
    const nats = (edges[bar] + edges[bar + 1]) / 2;
    return { value: group.count, nats, row: group.first, title: `${range} nats: ${withCommas(group.count)} tokens` };
  });
  const ticks = edges.filter((_, bar) => bar % (HISTOGRAM_BARS / 4) === 0).map(label);
  if (!isSigned) ticks.push(`${ticks.pop()}+`);
  return panel(title, "tokens, by nats", barChart(bars, withCommas, ticks));
}

function meanByPosition(title) {
  const endOf = (run) => (isWrongChoice(run) ? 0 : run.position + run.end - run.first);
  const positions = runs.reduce((most, run) => Math.max(most, endOf(run)), 0);
  const width = Math.ceil(positions / POSITION_BINS);
  const groups = groupValues((value, doc, position) => Math.floor(position / width));
  const bars = Array.from({ length: Math.ceil(positions / width) }, (_, bin) => {
    if (!groups.has(bin)) return undefined;
    const { mean, greatest } = groups.get(bin);
    const range = width === 1 ? `position ${bin}` : `positions ${bin * width} to ${(bin + 1) * width - 1}`;
    return { value: mean, nats: mean, row: greatest, title: `${range}: ${measure.format(mean)} nats` };
  });
  const ticks = [0, Math.round((bars.length * width) / 2), bars.length * width].map(withCommas);
  return panel(title, "mean nats", barChart(bars, (nats) => measure.format(nats, measure === LOSS ? -1 : 0), ticks));
}

// Up to `count` rows of the same document, after `row`, or before it if `count` is negative.
function rowsBeside(row, count) {
  const [rows, step] = [[], Math.sign(count)];
  for (let other = row + step; other >= 0 && other < ids.length && rows.length < Math.abs(count); other += step) {
    if (runOf(other).doc !== runOf(row).doc) break;
    if (!isWrongChoice(runOf(other))) rows.push(other);
  }
  return rows.sort((a, b) => a - b);
}

// As rowsBeside, with a few more rows if it takes those to begin and end with a whole word.
function wordsBeside(row, count) {
  const LONGEST_WORD = 8; // in tokens; scripts without spaces have no border to find
  const isInWord = (each) =>
    textOf(each) === "" || (/^[\p{L}\p{M}\p{N}]/u.test(textOf(each)) && /(^|[\p{L}\p{M}\p{N}])$/u.test(textOf(each - 1)));
  const rows = rowsBeside(row, count + Math.sign(count) * LONGEST_WORD);
  if (rows.length < Math.abs(count) + LONGEST_WORD) return rows;
  if (count > 0) return rows.slice(0, count + Math.max(0, rows.slice(count).findIndex((each) => !isInWord(each))));
  const start = rows.slice(1, LONGEST_WORD + 1).findLastIndex((each) => !isInWord(each));
  return rows.slice(start < 0 ? LONGEST_WORD : start + 1);
}

// The text of the rows, on one line.
function excerpt(rows) {
  const text = rows.map((row) => gapBefore(row) + textOf(row)).join("");
  return withControlsShown(text.replace(/[\t\n\r ]+/g, " "));
}

function listLine(row, value, label, text) {
  const badge = make("b", measure.format(value));
  badge.style.backgroundColor = measure.colorOf(value);
  return linkTo(row, "a.line", badge, ...label, Object.assign(make("span", ...text), { dir: "auto" }));
}

// KL depends only on what comes before a token, so documents that begin alike would fill a list with one move.
function repeats(row, other) {
  const positionOf = (each) => runOf(each).position + each - runOf(each).first;
  const [ours, theirs] = [row, other].map((each) => measure.format(measure.values[each], 1));
  return measure.values === divergences && ours === theirs && positionOf(row) === positionOf(other);
}

function greatestTokens(title) {
  const greatest = [];
  forEachScored((row) => {
    if (measure !== LOSS && sizeOf(row) === 0) return;
    if (greatest.length === LIST_SIZE && sizeOf(row) <= sizeOf(greatest.at(-1))) return;
    if (greatest.some((other) => repeats(row, other))) return;
    greatest.push(row);
    greatest.sort((a, b) => sizeOf(b) - sizeOf(a)).splice(LIST_SIZE);
  });
  const lines = greatest.map((row) => {
    let first = row;
    while (textOf(first) === "" && first > 0) --first; // to the token that holds the character
    const mark = make("mark", ...(textOf(first).trim() ? excerpt([first]) : [visibleTextOf(ids[row])]));
    mark.style.backgroundColor = measure.colorOf(measure === LOSS ? LOSS.steps[4] : measure.values[row]);
    const text = [...excerpt(wordsBeside(first, -4)), mark, ...excerpt(wordsBeside(row, 11))];
    return listLine(row, measure.values[row], [], text);
  });
  return panel(title, "nats", ...(lines.length > 0 ? lines : [make("small", "No token moved.")]));
}

function greatestDocuments(title) {
  const groups = [...groupValues((value, doc) => doc).values()].filter(({ mean }) => measure === LOSS || mean !== 0);
  if (groups.length < 2) return [];
  groups.sort((a, b) => Math.abs(b.mean) - Math.abs(a.mean));
  const lines = groups.slice(0, LIST_SIZE).map(({ key, first, mean }) => {
    const lead = wordsBeside(first, runOf(first).choice === undefined ? -1 : -6);
    return listLine(first, mean, [make("small", key)], excerpt([...lead, first, ...wordsBeside(first, 47)]));
  });
  return panel(title, "mean nats", ...lines);
}

function makeScale() {
  const { steps, isSigned, label, colorOf } = measure;
  const all = isSigned ? [...steps.slice(1).map((step) => -step).reverse(), ...steps] : steps;
  const shades = all.map((step) => {
    const shade = make("span", label(step) + (!isSigned && step === steps.at(-1) ? "+" : ""));
    shade.style.backgroundColor = colorOf(step);
    return shade;
  });
  if (isSigned) return [make("span.end", "better"), make("span.scale.signed", ...shades), make("span.end", "worse")];
  return [hasBaseline ? "nats" : "loss in nats", make("span.scale", ...shades)];
}

const hasSpecial = Object.values(vocabulary).some(([, , , kind]) => kind === "special");
const tileLegend = () => [
  ...(untrained.size > 0 ? [make("span.swatch.dimmed", "not trained")] : []),
  ...(hasSpecial ? [make("span.swatch.framed", "special")] : []),
];

function showMeasure(chosen) {
  measure = chosen;
  const makers = [histogram, meanByPosition, greatestTokens, greatestDocuments];
  measure.panels ??= makers.flatMap((maker, i) => maker(measure.titles[i]));
  byId("overview").replaceChildren(...measure.panels);
  byId("legend").replaceChildren(...makeScale(), ...tileLegend());
  tiles.forEach(paint);
}

function offerMeasures() {
  const choices = measures.map((each) => {
    const settings = { type: "radio", name: "measure", checked: each === measure, onchange: () => showMeasure(each) };
    return make("label", Object.assign(make("input"), settings), each.name);
  });
  const group = Object.assign(make("div", ...choices), { id: "measures", role: "radiogroup", ariaLabel: "Shade by" });
  byId("legend").after(group);
}

if (losses.some((loss) => !Number.isNaN(loss))) {
  showMeasure(measure);
  if (hasBaseline) offerMeasures();
} else {
  byId("legend").append(...(untrained.size > 0 ? [make("span.swatch", "trained")] : []), ...tileLegend());
}
