// The entries are [id, text, visible text, hex, kind]. Rows are made as the reader scrolls towards them.
const ROWS_AT_ONCE = 300;
const entries = parse(dataElements("entries")[0]);
const body = make("tbody");
const end = make("div");
let matches = entries;

function makeRow([id, , shown, hex, kind]) {
  const bytes = make("code", hex.replace(/..(?!$)/g, "$& "));
  return make("tr", ...[id, make(`bdi.tile.${kind}`, shown), bytes, kind].map((cell) => make("td", cell)));
}

function showMore() {
  body.append(...matches.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE).map(makeRow));
}

function filterEntries(query) {
  const id = /^#\d+$/.test(query) ? Number(query.slice(1)) : undefined;
  matches = entries.filter((entry) => entry[0] === id || entry[1].toLowerCase().includes(query.toLowerCase()));
  byId("found").value = query ? `${withCommas(matches.length)} of ${withCommas(entries.length)}` : "";
  body.replaceChildren();
  showMore();
}

const header = make("tr", ...["id", "text", "bytes", "kind"].map((name) => make("th", name)));
byId("content").append(make("table.vocabulary", make("thead", header), body), end);
showMore();
new IntersectionObserver((seen) => seen.at(-1).isIntersecting && showMore(), { rootMargin: "800px" }).observe(end);
offerSearch("Search the text, or #id", filterEntries);
