// What the pages of models and of parts share. A figure is null where the run has none, and may be "inf".
const isNumber = (value) => typeof value === "number";

function digits(value, count) {
  if (!isNumber(value)) return value === null ? "–" : "∞";
  if (value === 0) return "0";
  return value >= 10 ** count ? withCommas(Math.round(value)) : value.toPrecision(count);
}

function sizeText(bytes) {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(2)} GB`;
  return bytes >= 1e6 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e3).toFixed(1)} kB`;
}

const withError = (value, error) => [digits(value, 3), make("small", error > 0 ? ` ± ${digits(error, 2)}` : "")];

// A column is a heading, a function from an item to the cell's children, and perhaps a class.
function makeTable(columns, items) {
  const headings = columns.map(([heading, , kind = ""]) => make(`th.${kind}`, heading));
  const cellsOf = (item) => columns.map(([, show, kind = ""]) => make(`td.${kind}`, ...[show(item)].flat()));
  const rows = items.map((item) => make("tr", ...cellsOf(item)));
  return make("div.scroll", make("table", make("thead", make("tr", ...headings)), make("tbody", ...rows)));
}
