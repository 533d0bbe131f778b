// The tokens, as page_view.cpp wrote them. A row is a token's number on this page, from 0.
//
//   section     ids; losses; runs: [offset, doc, index] wherever the count of positions starts anew or a choice
//               begins, which adds its number, whether it is right, and whether it was picked;
//               untrained: the offsets of tokens whose label is -100;
//               fragments: [offset, running text, part of, whether it continues a character]
//   details     for each of a section's tokens: start, size, rank, entropy, then id and loss of each guess
//   vocabulary  id: [text, visible text, hex, kind]
//
// Offsets count from the section's first row. Losses and entropies are in thousandths of a nat, or "inf".
const vocabulary = parse(dataElements("vocabulary")[0]);
const toNats = (value) => (value === "inf" ? Infinity : (value ?? NaN) / 1000);
const formatNats = (nats, digits = 2) => (nats === Infinity ? "∞" : nats.toFixed(digits));

const ids = [];
const losses = []; // NaN where not scored
const runs = [];
const fragments = new Map();
const untrained = new Set();
const detailElements = dataElements("details");
const sections = dataElements("section").map((element, i) => {
  const data = parse(element);
  const first = ids.length;
  ids.push(...data.ids);
  losses.push(...data.losses.map(toNats));
  for (const [offset, doc, index, choice, right, picked] of data.runs) {
    runs.push({ first: first + offset, doc, index, choice, right, picked });
  }
  for (const offset of data.untrained ?? []) untrained.add(first + offset);
  for (const [offset, text, partOf, continues] of data.fragments) {
    fragments.set(first + offset, { text, partOf, continues });
  }
  return { first, end: ids.length, detailElement: detailElements[i] };
});
runs.forEach((run, i) => (run.end = runs[i + 1]?.first ?? ids.length));
const hasScores = losses.length > 0;

// The index of the last item whose key is at most `value`.
function lastAtMost(items, value, keyOf = (item) => item.first) {
  let low = 0;
  for (let high = items.length; high - low > 1; ) {
    const middle = (low + high) >> 1;
    if (keyOf(items[middle]) <= value) low = middle;
    else high = middle;
  }
  return low;
}

const sectionOf = (row) => sections[lastAtMost(sections, row)];
const runOf = (row) => runs[lastAtMost(runs, row)];
const beginsDocument = (row) => row === 0 || runOf(row).doc !== runOf(row - 1).doc;
const beginsChoice = (row) =>
  runOf(row).choice !== undefined && (beginsDocument(row) || runOf(row).choice !== runOf(row - 1).choice);
const isWrongChoice = (run) => run.right === false; // the summary leaves these out, and so do the charts
const visibleTextOf = (id) => vocabulary[id]?.[1] ?? `<${id}>`;
const kindOf = (row) => vocabulary[ids[row]][3];

// A token's share of the running text: a split character goes whole to its first token.
const textOf = (row) => fragments.get(row)?.text ?? vocabulary[ids[row]][0];
const gapBefore = (row) => (kindOf(row) === "label" && !beginsDocument(row) ? " " : "");

function detailsOf(row) {
  const section = sectionOf(row);
  section.details ??= parse(section.detailElement);
  const [start, size, rank, entropy, ...top] = section.details[row - section.first];
  const guesses = [];
  for (let i = 0; i < top.length; i += 2) guesses.push({ id: top[i], loss: toNats(top[i + 1]) });
  const { doc, index, first } = runOf(row);
  return { doc, index: index + row - first, start, end: start + size, rank, entropy: toNats(entropy), guesses };
}

// The least loss of each shade.
const SHADES = [0, 0.5, 1, 2, 4, 6, 9, 12];
const shadeOf = (loss) => (Number.isNaN(loss) ? "none" : lastAtMost(SHADES, loss, (least) => least));
const colorOfLoss = (loss) => `var(--loss-${shadeOf(loss)})`;
