// The rows are plain HTML. This only filters them.
const rows = [...document.querySelectorAll("article")];
const onlyMismatches = Object.assign(make("input"), { type: "checkbox", onchange: filterRows });
let rowTexts;

function filterRows() {
  rowTexts ??= rows.map((row) => [...row.querySelectorAll("dd")].map((line) => line.textContent).join("\n"));
  const query = byId("query").value.toLowerCase();
  rows.forEach((row, i) => {
    const isPassedOver = onlyMismatches.checked && row.classList.contains("match");
    row.hidden = isPassedOver || !rowTexts[i].toLowerCase().includes(query);
  });
  const shown = rows.filter((row) => !row.hidden).length;
  byId("found").value = shown === rows.length ? "" : `${withCommas(shown)} of ${withCommas(rows.length)}`;
}

byId("legend").append(
  make("del", "not in target"),
  make("ins", "not predicted"),
  make("span.first", "first difference"),
  make("label", onlyMismatches, "mismatches only"),
);
offerSearch("Search the rows", filterRows);
