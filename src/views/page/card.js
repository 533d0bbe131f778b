// A token's details, on hover and on focus. The text is one stop for Tab; arrow keys move within it.
const card = Object.assign(make("aside.panel"), { id: "card", hidden: true });
card.setAttribute("aria-live", "polite");
document.body.append(card);
let focusedRow = 0;
let cardRow;

function formatChance(loss) {
  const percent = 100 * Math.exp(-loss);
  return `${percent >= 10 ? percent.toFixed(1) : percent === 0 ? 0 : percent.toPrecision(2)}%`;
}

function guessLine({ id, loss }, actualId) {
  const bar = make("i");
  bar.style.width = `${100 * Math.exp(-loss)}%`;
  const name = make("code", make("bdi", visibleTextOf(id)));
  return make(id === actualId ? "li.actual" : "li", name, make("span.bar", bar), make("span", formatChance(loss)));
}

const formatLoss = (loss) => `${formatNats(loss, 3)} nats (${formatChance(loss)})`;
const guessList = (guesses, actualId) => make("ol", ...guesses.map((guess) => guessLine(guess, actualId)));

function movesOf(row) {
  const [kl, change] = measures;
  const verdict = changes[row] > 0 ? ", worse" : changes[row] < 0 ? ", better" : "";
  return [
    ["KL", `${kl.format(divergences[row], 1)} nats`],
    ["change", `${change.format(changes[row], 1)} nats${verdict}`],
  ];
}

function sideBySide(sides, actualId) {
  const columns = Object.entries(sides).map(([name, { loss, guesses }]) =>
    make("div", make("h3", name, make("span", formatLoss(loss))), guessList(guesses, actualId)),
  );
  return make("div.sides", ...columns);
}

function fillCard(row) {
  const id = ids[row];
  const { doc, index, start, end, rank, entropy, guesses, baseline } = detailsOf(row);
  const facts = [
    ["part of", fragments.get(row)?.partOf],
    ["bytes", vocabulary[id][2].replace(/..(?!$)/g, "$& ")],
    ["offsets", `${start}–${end}`],
    ["place", `document ${doc}, token ${index}`],
    ["trained", untrained.has(row) && "no"],
    ["label", labels.get(row)],
    ...(baseline ? movesOf(row) : [["loss", rank ? formatLoss(losses[row]) : hasScores && "not scored"]]),
    ["rank", rank && withCommas(rank)],
    ["entropy", rank && `${formatNats(entropy, 3)} nats`],
  ].filter(([, value]) => value);
  card.replaceChildren(
    make("h2", make(`code.${kindOf(row)}`, make("bdi", visibleTextOf(id))), make("span", `${kindOf(row)} id ${id}`)),
    make("dl", ...facts.flatMap(([name, value]) => [make("dt", name), make("dd", value)])),
    baseline ? sideBySide({ baseline, model: { loss: losses[row], guesses } }, id) : guessList(guesses, id),
  );
}

function showCard(row) {
  if (row !== cardRow) fillCard((cardRow = row));
  card.hidden = false;
  const MARGIN = 8;
  const tile = tiles.get(row).getClientRects()[0];
  const above = tile.top - MARGIN - card.offsetHeight;
  const fitsBelow = tile.bottom + MARGIN + card.offsetHeight < innerHeight;
  const left = Math.min(tile.left, document.documentElement.clientWidth - card.offsetWidth - MARGIN);
  card.style.left = `${scrollX + Math.max(left, MARGIN)}px`;
  card.style.top = `${scrollY + (fitsBelow || above < 0 ? tile.bottom + MARGIN : above)}px`;
}

function focusRow(row, block = "nearest") {
  if (!(row >= 0 && row < ids.length)) return;
  focusedRow = row;
  reveal(row, block).focus({ preventScroll: true });
  showCard(row);
}

// The token whose stripe is under the pointer.
function rowUnder(event) {
  const tile = event.target.closest?.(".token");
  if (!tile) return undefined;
  const { left, width } = tile.getBoundingClientRect();
  return tile.rows[Math.floor(((event.clientX - left) / width) * tile.rows.length)] ?? tile.rows[0];
}

// The token on the next line up or down that is nearest to the focused one.
function rowOnLine(direction) {
  const from = tiles.get(focusedRow).getClientRects()[0];
  let best = { row: focusedRow, distance: Infinity };
  for (let row = focusedRow + direction; tiles.has(row); row += direction) {
    const { top, left } = tiles.get(row).getClientRects()[0];
    if (Math.abs(top - from.top) < from.height / 2) continue;
    if (Math.abs(top - best.top) > from.height / 2) break;
    if (Math.abs(left - from.left) < best.distance) best = { row, top, distance: Math.abs(left - from.left) };
  }
  return best.row;
}

function showFocusedCard() {
  if (document.activeElement.rows) showCard(focusedRow);
  else card.hidden = true;
}

content.tabIndex = 0;
content.onpointermove = (event) => {
  const row = rowUnder(event);
  if (row !== undefined) showCard(row);
};
content.onpointerleave = showFocusedCard;
content.onclick = (event) => focusRow(rowUnder(event));

content.addEventListener("focusin", ({ target }) => {
  if (target === content) return content.matches(":focus-visible") && focusRow(focusedRow);
  if (!target.rows.includes(focusedRow)) focusedRow = Math.min(...target.rows);
  content.tabIndex = -1; // or Shift+Tab would stop here and be sent back
  showCard(focusedRow);
});
content.addEventListener("focusout", () => {
  content.tabIndex = 0;
  card.hidden = true;
});

const MOVES = {
  ArrowLeft: () => focusedRow - 1,
  ArrowRight: () => focusedRow + 1,
  ArrowUp: () => rowOnLine(-1),
  ArrowDown: () => rowOnLine(1),
};
content.onkeydown = (event) => {
  if (event.key === "Escape") event.target.blur();
  if (!event.target.rows || !(event.key in MOVES) || event.altKey || event.metaKey) return;
  event.preventDefault();
  focusRow(MOVES[event.key]());
};

// Links into the text, from the overview or from a bug report: page.html#t1234.
const followLink = () => focusRow(Number(/^#t(\d+)$/.exec(location.hash)?.[1]), "center");
addEventListener("hashchange", followLink);
addEventListener("load", followLink);
byId("overview").onclick = (event) => {
  if (event.target.closest("a")?.hash !== location.hash) return;
  event.preventDefault(); // the same link again changes no hash
  followLink();
};
