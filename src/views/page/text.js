// The running text. Only the sections near the screen have elements; the rest are boxes of about their height.
const content = byId("content");
const tiles = new Map(); // the element of each row that is drawn
const foundRows = new Set();

// What would act on the text around it, or not be seen at all.
const CONTROL = /([\0-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff])/;
const JOINS_BACK = /^[\p{Mark}\p{Emoji_Modifier}\u200d]/u;
const FLAG_HALF = /^ ?\p{Regional_Indicator}$/u;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;

// Line ends and tabs do their work and show a sign; other controls only show.
function withControlsShown(text) {
  return text.split(CONTROL).flatMap((part, i) => {
    if (i % 2 === 0) return part || [];
    if (part === "\n") return [make("i.newline"), part];
    if (part === "\t") return make("i.tab", part);
    return make("i.control", part === "\r" ? "\\r" : `\\u${part.charCodeAt(0).toString(16).padStart(4, "0")}`);
  });
}

// Tokens that make one glyph together (the bytes of a character, a letter and its accent, the members of an
// emoji family) share a tile, which has a stripe for each.
function endOfTile(first, limit) {
  let text = textOf(first);
  let end = first + 1;
  for (; end < limit; text += textOf(end++)) {
    const next = textOf(end);
    const joins = JOINS_BACK.test(next) || text.endsWith("\u200d") || (FLAG_HALF.test(text) && FLAG_HALF.test(next));
    if (!joins && !fragments.get(end)?.continues) break;
  }
  return end;
}

function paint(tile) {
  const colors = tile.rows.map((row) => (hasScores ? measure.colorOf(measure.values[row]) : `var(--tile-${row % 4})`));
  const stop = (i) => `${(100 * i) / colors.length}%`;
  const stripes = () => colors.map((color, i) => `${color} ${stop(i)} ${stop(i + 1)}`);
  if (colors.length === 1) tile.style.backgroundColor = colors[0];
  else tile.style.backgroundImage = `linear-gradient(to right, ${stripes()})`;
}

function makeTile(first, end) {
  const rows = Array.from({ length: end - first }, (_, i) => first + i);
  const text = rows.map(textOf).join("");
  const tile = make(`span.token.${kindOf(first)}`, ...withControlsShown(text));
  tile.classList.toggle("word", /^ \S{1,24}$/.test(text)); // a line breaks before its space, not after
  tile.rows = tile.classList.toggle("rtl", RIGHT_TO_LEFT.test(text)) ? rows.reverse() : rows; // from the left
  paint(tile);
  tile.classList.toggle("shared", rows.length > 1);
  tile.classList.toggle("unscored", hasScores && Number.isNaN(losses[first]));
  tile.classList.toggle("untrained", untrained.has(first));
  tile.classList.toggle("found", rows.some((row) => foundRows.has(row)));
  tile.tabIndex = -1;
  for (const row of rows) tiles.set(row, tile);
  return tile;
}

// The summed loss after a choice says why it was picked, or was not.
function makeChoice({ first, choice, right, picked }) {
  const verdict = [right && "✓ right", picked && "picked"].filter(Boolean).join(", ");
  const line = make(`p.choice.${right ? "right" : picked ? "picked" : ""}`, make("small", make("b", choice), verdict));
  let loss = losses[first];
  for (let row = first + 1; row < ids.length && !beginsDocument(row) && !beginsChoice(row); ++row) loss += losses[row];
  line.dataset.loss = `loss ${formatNats(loss)}`;
  return line;
}

function draw(section) {
  if (section.box.firstChild) return;
  for (let first = section.first; first < section.end; ) {
    const run = runOf(first);
    if (beginsDocument(first) && (runs.at(-1).doc !== 0 || run.doc !== 0)) {
      section.box.append(make("h3", `document ${run.doc}`));
    }
    if (beginsChoice(first)) section.box.append(makeChoice(run));
    else if (beginsDocument(first) || first === section.first) section.box.append(make("p"));
    for (let end; first < run.end; first = end) {
      end = endOfTile(first, run.end);
      const tile = makeTile(first, end);
      section.box.lastChild.append(tile.classList.contains("word") ? make("wbr") : gapBefore(first), tile);
    }
  }
  section.box.style.height = "";
}

function erase(section) {
  if (!section.box.firstChild || section.box.contains(document.activeElement)) return;
  section.box.style.height = `${section.box.getBoundingClientRect().height}px`;
  section.box.replaceChildren();
  for (let row = section.first; row < section.end; ++row) tiles.delete(row);
}

function estimatedHeight(section, columns) {
  const LINE_HEIGHT = 26;
  let lines = lastAtMost(runs, section.end - 1) - lastAtMost(runs, section.first);
  lines *= 2; // a heading, and a last line that is not full
  for (let row = section.first; row < section.end; ++row) {
    const text = vocabulary[ids[row]][0];
    lines += text.includes("\n") ? 1 : Math.min(text.length, 12) / columns;
  }
  return Math.ceil(lines) * LINE_HEIGHT;
}

function layOutSections() {
  const columns = Math.max(content.clientWidth, 320) / 9;
  const watcher = new IntersectionObserver(
    (entries) => entries.forEach((entry) => (entry.isIntersecting ? draw : erase)(entry.target.section)),
    { rootMargin: "1200px" },
  );
  for (const section of sections) {
    section.box = Object.assign(make("section"), { section });
    section.box.style.height = `${estimatedHeight(section, columns)}px`;
    content.append(section.box);
    watcher.observe(section.box);
  }
  if (sections.length === 0) content.append(make("p", "No tokens."));
  else draw(sections[0]);
}

// Draws the row's section and its neighbours first, so that nothing shifts once the row is in sight.
function reveal(row, block) {
  const at = lastAtMost(sections, row);
  sections.slice(Math.max(at - 1, 0), at + 2).forEach(draw);
  tiles.get(row).scrollIntoView({ block });
  return tiles.get(row);
}

layOutSections();
