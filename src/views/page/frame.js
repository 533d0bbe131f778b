// What both pages share. Users' text enters the document only as text nodes, through `make`.
"use strict";

const byId = (id) => document.getElementById(id);
const dataElements = (name) => [...document.querySelectorAll(`script[data-name="${name}"]`)];
const parse = (element) => JSON.parse(element.textContent);
const withCommas = (number) => String(number).replace(/\B(?=(\d{3})+$)/g, ",");

// make("span.label", "text", child, ...)
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  element.append(...children);
  return element;
}

// Where a summary has one of these results, they lead it under these names, and the rest is in small print.
const RESULTS = {
  kl: "mean KL",
  delta_nll: "change in loss",
  top1_agreement: "same best guess",
  choice_accuracy: "choice accuracy",
  choice_accuracy_norm: "choice accuracy norm",
  greedy_accuracy: "greedy accuracy",
};

function rounded(value) {
  if (/^\d+$/.test(value)) return withCommas(value);
  if (!/^-?\d{1,15}\.\d{3,}$/.test(value) || /^-?0\.00.*[1-9]/.test(value)) return value.replace(/^-(?=.)/, "−");
  const size = Math.abs(value);
  return (value < 0 ? "−" : "") + (size < 1000 ? size.toPrecision(4) : withCommas(Math.round(size)));
}

// A figure is rounded for the eye, and keeps its digits in a tooltip. Its standard error stands beside it.
function makeFigure(name, figures) {
  const [value, error] = [figures.get(name), figures.get(`${name}_stderr`)];
  const shown = make("dd", name === "delta_nll" && value > 0 ? "+" : "", rounded(value));
  if (name === "top1_agreement" && value >= 0) shown.replaceChildren(`${Number((100 * value).toFixed(2))}%`);
  if (error >= 0) shown.append(make("small", ` ± ${Number(Number(error).toPrecision(2))}`));
  const figure = make("div", make("dt", RESULTS[name] ?? name.replaceAll("_", " ")), shown);
  return Object.assign(figure, { title: `${name} ${value}` });
}

function showFigures(figures) {
  const isError = (name) => name.endsWith("_stderr") && figures.has(name.replace(/_stderr$/, ""));
  const names = [...figures.keys()].filter((name) => !isError(name));
  const results = Object.keys(RESULTS).filter((name) => figures.has(name));
  if (figures.has("baseline_perplexity")) results.push("baseline_perplexity", "perplexity");
  const figuresOf = (some) => some.map((name) => makeFigure(name, figures));
  byId("summary").append(...figuresOf(results.length > 0 ? results : names));
  if (results.length === 0) return;
  const rest = names.filter((name) => !results.includes(name));
  const compares = (name) => /^(kl|delta|baseline)_/.test(name);
  const groups = [rest.filter(compares), rest.filter((name) => !compares(name))].filter((group) => group.length > 0);
  byId("summary").after(...groups.map((group) => make("dl.rest", ...figuresOf(group))));
}

function showSummary() {
  const { figures, notice } = parse(dataElements("summary")[0]);
  showFigures(new Map(figures));
  byId("notice").textContent = notice;
  byId("notice").hidden = !notice;
}

function followTheme() {
  const classes = document.documentElement.classList;
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.onchange = () => classes.toggle("dark", system.matches);
  system.onchange();
  byId("theme").onclick = () => classes.toggle("dark");
}

function offerSearch(placeholder, search) {
  const query = byId("query");
  query.placeholder = placeholder;
  query.oninput = () => search(query.value);
  byId("search").onsubmit = (event) => event.preventDefault();
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === query) return;
    event.preventDefault();
    query.select();
  });
}

showSummary();
followTheme();
