// The browser's own search would see only the sections that are drawn.
let wholeText;
let textStarts;
let matches = []; // [first row, last row]
let currentMatch = 0;

function findMatches(query) {
  const id = /^#(\d+)$/.exec(query)?.[1];
  if (id) return ids.flatMap((other, row) => (other === Number(id) ? [[row, row]] : []));
  if (!query) return [];
  if (wholeText === undefined) {
    const parts = ids.map((_, row) => gapBefore(row) + textOf(row));
    for (const { first } of runs) if (beginsDocument(first)) parts[first] = `\n${parts[first]}`;
    let size = 0;
    textStarts = parts.map((part) => (size += part.length) - part.length);
    wholeText = parts.join("");
  }
  const rowAt = (offset) => lastAtMost(textStarts, offset, (start) => start);
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu");
  return Array.from(wholeText.matchAll(pattern), (hit) => [rowAt(hit.index), rowAt(hit.index + hit[0].length - 1)]);
}

function showMatch(number) {
  content.querySelectorAll(".current").forEach((tile) => tile.classList.remove("current"));
  byId("found").value = byId("query").value && "no match";
  if (matches.length === 0) return;
  currentMatch = (number + matches.length) % matches.length;
  byId("found").value = `${withCommas(currentMatch + 1)} of ${withCommas(matches.length)}`;
  const [first, last] = matches[currentMatch];
  reveal(first, "center");
  for (let row = first; row <= last; ++row) tiles.get(row)?.classList.add("current");
}

function search(query) {
  matches = findMatches(query);
  foundRows.clear();
  for (const [first, last] of matches) for (let row = first; row <= last; ++row) foundRows.add(row);
  for (const tile of tiles.values()) tile.classList.toggle("found", tile.rows.some((row) => foundRows.has(row)));
  showMatch(0);
}

offerSearch("Search text, or #id", search);
byId("query").onkeydown = (event) => {
  if (event.key === "Enter") showMatch(currentMatch + (event.shiftKey ? -1 : 1));
};
