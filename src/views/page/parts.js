// Draws the KL of each part as bars. Tensors get a map too, with a column for each layer and a row for each kind.
const { division, parts } = parse(dataElements("parts")[0]);
for (const part of parts) {
  const [, layer, kind] = part.name.match(/^blk\.(\d+)\.?(.*)$/) ?? [];
  Object.assign(part, { layer: Number(layer), kind });
}
const differing = parts.filter((part) => part.differs);

// A small part with much KL is where more bits buy the most.
const perMegabyte = Object.assign(make("input"), { type: "checkbox", onchange: drawParts });
const measureName = () => (perMegabyte.checked ? "KL per MB" : "KL");
const scaled = (part, value) => (perMegabyte.checked && isNumber(value) ? value / (part.bytes / 1e6) : value);
const heightOf = (part) => (isNumber(part.kl) ? scaled(part, part.kl) : 0);
const greatest = (values) => Math.max(...values, 0) || 1;
const worstFirst = (some) => [...some].sort((a, b) => heightOf(b) - heightOf(a));
const percentOf = (value, most) => `${100 * Math.min(Math.max(value / most, 0), 1)}%`;

function styled(selector, style, ...children) {
  const element = make(selector, ...children);
  Object.assign(element.style, style);
  return element;
}

function makeBar(value, most, error = 0) {
  const whisker = { left: percentOf(value - error, most), right: percentOf(most - value - error, most) };
  return make("div.bar", styled("i", { width: percentOf(value, most) }), error > 0 ? styled("b", whisker) : "");
}

function makeBars(some) {
  const errorOf = (part) => scaled(part, part.kl_stderr);
  const most = greatest(some.map((part) => heightOf(part) + errorOf(part)));
  const bars = makeTable(
    [
      [division, (part) => part.name, "name"],
      ["", (part) => makeBar(heightOf(part), most, errorOf(part)), "track"],
      [measureName(), (part) => withError(scaled(part, part.kl), errorOf(part))],
      ["size", (part) => [sizeText(part.bytes), make("small", ` of ${sizeText(part.baseline_bytes)}`)]],
      ["pattern", (part) => part.pattern, "pattern"],
    ],
    some,
  );
  bars.classList.add("bars");
  return bars;
}

// Shades go by the square root, so that one bad tensor does not wash out all the others.
function makeCell(part, most, isWorst) {
  if (!part) return make("div");
  if (!part.differs) return Object.assign(make("div.cell.equal"), { title: `${part.name}\nequal in both` });
  const background = `color-mix(in oklab, var(--hot) ${100 * Math.sqrt(heightOf(part) / most)}%, var(--cold))`;
  const cell = styled(isWorst ? "div.cell.worst" : "div.cell", { background }, isWorst ? "!" : "");
  const title = `${part.name}\n${measureName()} ${digits(scaled(part, part.kl), 3)}, ${sizeText(part.bytes)}`;
  return Object.assign(cell, { title });
}

function makeMap(tensors) {
  const byName = new Map(parts.map((part) => [part.name, part]));
  const kinds = [...new Set(tensors.map((part) => part.kind))].sort();
  const layers = Array.from({ length: Math.max(...parts.map((part) => part.layer || 0)) + 1 }, (_, i) => i);
  const [worst] = worstFirst(tensors);
  const most = heightOf(worst) || 1;
  const totalOf = (some) => {
    const sum = (field) => some.reduce((total, part) => total + (isNumber(part[field]) ? part[field] : 0), 0);
    return some.length === 0 ? 0 : heightOf({ kl: sum("kl"), bytes: sum("bytes") });
  };
  const ofLayers = layers.map((layer) => totalOf(tensors.filter((part) => part.layer === layer)));
  const ofKinds = kinds.map((kind) => totalOf(tensors.filter((part) => part.kind === kind)));
  const titled = (element, name, total) => Object.assign(element, { title: `${name}: ${digits(total, 3)}` });
  const makeColumn = (total) => make("div.column", styled("i", { height: percentOf(total, greatest(ofLayers)) }));
  const step = layers.length > 16 ? 5 : 1;

  const map = styled(
    "div",
    { gridTemplateColumns: `min-content repeat(${layers.length}, minmax(7px, 3rem)) minmax(3rem, 7rem)` },
    make("div"),
    ...ofLayers.map((total, layer) => titled(makeColumn(total), `blk.${layer}`, total)),
    make("div"),
    ...kinds.flatMap((kind, row) => [
      make("div.kind", kind),
      ...layers.map((layer) => byName.get(`blk.${layer}.${kind}`)).map((part) => makeCell(part, most, part === worst)),
      titled(makeBar(ofKinds[row], greatest(ofKinds)), kind, ofKinds[row]),
    ]),
    make("div.kind", make("small", "layer")),
    ...layers.map((layer) => make("div.layer", layer % step === 0 ? String(layer) : "")),
  );
  map.id = "map";
  const key = ["0", make("span.ramp"), `${digits(most, 3)} in ${worst.name} (!), by the square root.`];
  return [make("div.scroll", map), make("p", ...key, " The bars are whole layers and kinds, added up from their tensors.")];
}

function drawParts() {
  const inLayers = differing.filter((part) => part.kind);
  const inOrder = (part) => (part.layer >= 0 ? part.layer : part.name.startsWith("output") ? parts.length : -1);
  const rows = division === "layer" ? [...differing].sort((a, b) => inOrder(a) - inOrder(b)) : worstFirst(differing);
  const equal = parts.length - differing.length;
  byId("content").replaceChildren(
    make("h2", `${measureName()} of the baseline with one ${division} alone taken from the model`),
    ...(inLayers.length > 0 ? [...makeMap(inLayers), make("h2", "All that differ, the worst first")] : []),
    makeBars(rows),
    make("p", equal > 0 ? `Equal in both, and not listed: ${equal} of ${parts.length} parts.` : ""),
  );
}

byId("legend").append(
  make("label", perMegabyte, "divide by each part's size"),
  make("span", "± and the whiskers are one standard error"),
);
drawParts();
