// The tokens, as page_view.cpp wrote them. A row is a token's number on this page, from 0.
//
//   section     ids; losses; runs: [offset, doc, index] wherever the count of positions starts anew or a choice
//               begins, which adds its number, whether it is right, and whether it was picked;
//               untrained: the offsets of tokens that are not trained; labels: [offset, one that is no mask];
//               with a baseline, divergences (KL) and changes (in loss), both in millionths of a nat;
//               fragments: [offset, running text, part of, whether it continues a character]
//   details     for each of a section's tokens: start, size, rank, entropy, then id and loss of each guess,
//               and last a list of the baseline's loss and guesses
//   vocabulary  id: [text, visible text, hex, kind]
//
// Offsets count from the section's first row. Losses and entropies are in thousandths of a nat, or "inf".
const vocabulary = parse(dataElements("vocabulary")[0]);
const toNats = (value, parts = 1000) =>
  value === "inf" ? Infinity : value === "-inf" ? -Infinity : (value ?? NaN) / parts;

function formatNats(nats, digits = 2) {
  const size = Math.abs(nats);
  const shown = size === Infinity ? "∞" : size < 1e6 ? size.toFixed(digits) : size.toExponential(0);
  return (nats < 0 ? "−" : "") + shown;
}

const ids = [];
const losses = []; // NaN where not scored
const divergences = [];
const changes = [];
const runs = [];
const fragments = new Map();
const untrained = new Set();
const labels = new Map();
const detailElements = dataElements("details");
const sections = dataElements("section").map((element, i) => {
  const data = parse(element);
  const first = ids.length;
  ids.push(...data.ids);
  losses.push(...data.losses.map((loss) => toNats(loss)));
  for (const kl of data.divergences ?? []) divergences.push(toNats(kl, 1e6));
  for (const change of data.changes ?? []) changes.push(toNats(change, 1e6));
  for (const [offset, doc, index, choice, right, picked] of data.runs) {
    runs.push({ first: first + offset, doc, index, choice, right, picked });
  }
  for (const offset of data.untrained ?? []) untrained.add(first + offset);
  for (const [offset, label] of data.labels ?? []) labels.set(first + offset, label);
  for (const [offset, text, partOf, continues] of data.fragments) {
    fragments.set(first + offset, { text, partOf, continues });
  }
  return { first, end: ids.length, detailElement: detailElements[i] };
});
runs.forEach((run, i) => {
  run.end = runs[i + 1]?.first ?? ids.length;
  // The model saw each choice right after the question, though `index` counts on through all of them.
  const before = runs[i - 1];
  run.position = run.choice > 0 && before?.doc === run.doc ? before.position : run.index;
});
const hasScores = losses.length > 0;
const hasBaseline = divergences.length > 0;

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

function toGuesses(list) {
  return Array.from({ length: list.length / 2 }, (_, i) => ({ id: list[2 * i], loss: toNats(list[2 * i + 1]) }));
}

function detailsOf(row) {
  const section = sectionOf(row);
  section.details ??= parse(section.detailElement);
  const [start, size, rank, entropy, ...top] = section.details[row - section.first];
  const theirs = hasBaseline && top.pop();
  const { doc, index, first } = runOf(row);
  return {
    doc,
    index: index + row - first,
    start,
    end: start + size,
    rank,
    entropy: toNats(entropy),
    guesses: toGuesses(top),
    baseline: theirs && { loss: toNats(theirs[0]), guesses: toGuesses(theirs.slice(1)) },
  };
}
