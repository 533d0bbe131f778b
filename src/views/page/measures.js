// What the text can be shaded by. A measure has a value in nats for each row, and
//
//   steps    the least size of each shade; the style sheet names the shades, as in --loss-3
//   edges    the least value of each bar of its histogram, and the end of the last bar
//   titles   of the histogram, the chart by position, and the lists of tokens and of documents
const HISTOGRAM_BARS = 32;
const spreadOver = (edgeAt) => Array.from({ length: HISTOGRAM_BARS + 1 }, (_, bar) => edgeAt(bar / HISTOGRAM_BARS));
const shortly = (nats) => String(Number(nats.toPrecision(3))).replace(/^-/, "−");

function makeMeasure({ palette, values, steps, digits, isSigned = false, ...rest }) {
  const shadeOf = (value) => lastAtMost(steps, Math.abs(value), (least) => least);
  const paletteOf = (value) => (!isSigned ? palette : value < 0 ? "better" : "worse");
  const sign = (value) => (isSigned && value > 0 ? "+" : "");
  return {
    values,
    steps,
    isSigned,
    colorOf: (value) => (Number.isNaN(value) ? "transparent" : `var(--${paletteOf(value)}-${shadeOf(value)})`),
    format: (value, moreDigits = 0) => sign(value) + formatNats(value, digits + moreDigits),
    label: (value) => sign(value) + shortly(value),
    ...rest,
  };
}

// A quantized copy moves a hundred times less than a fine-tune, so the scale follows the data. The last of
// its `count` round steps is the greatest that one token in a hundred reaches.
function scaleFor(values, count) {
  const ROUND = [0.0001, 0.001, 0.01, 0.1, 1].flatMap((power) => [1, 2, 5].map((n) => Number(shortly(n * power))));
  const sizes = Float32Array.from(values.filter(Number.isFinite).map(Math.abs)).sort();
  const high = sizes[Math.floor(0.99 * (sizes.length - 1))] ?? 0;
  const last = Math.max(ROUND.findLastIndex((step) => step <= high), count - 1);
  const top = ROUND[last];
  return { top, steps: [0, ...ROUND.slice(last + 1 - count, last + 1)], digits: top >= 2 ? 2 : top >= 0.2 ? 3 : 4 };
}

const LOSS = makeMeasure({
  name: "loss",
  palette: "loss",
  values: losses,
  steps: [0, 0.5, 1, 2, 4, 6, 9, 12],
  digits: 2,
  edges: spreadOver((share) => 16 * share),
  titles: ["Losses", "Loss by position", "Most surprising tokens", "Most surprising documents"],
});

function measuresOfComparison() {
  const lists = ["Tokens that moved most", "Documents that moved most"];
  const [kl, change] = [scaleFor(divergences, 5), scaleFor(changes, 3)];
  return [
    makeMeasure({
      ...kl,
      name: "KL",
      palette: "kl",
      values: divergences,
      edges: spreadOver((share) => (share === 0 ? 0 : kl.top * 10 ** (4 * share - 3))),
      titles: ["KL from the baseline", "KL by position", ...lists],
    }),
    makeMeasure({
      ...change,
      name: "change in loss",
      isSigned: true,
      values: changes,
      edges: spreadOver((share) => change.top * (4 * share - 2)),
      titles: ["Changes in loss", "Change by position", ...lists],
    }),
  ];
}

const measures = [...(hasBaseline ? measuresOfComparison() : []), LOSS];
let measure = measures[0];
