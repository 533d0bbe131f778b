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

// A figure is rounded for the eye, and keeps its digits in a tooltip.
function makeFigure([name, value]) {
  let shown = value;
  if (/^\d+$/.test(value)) shown = withCommas(value);
  if (/^\d{1,15}\.\d{3,}$/.test(value)) {
    shown = value < 1000 ? Number(value).toPrecision(4) : withCommas(Math.round(value));
  }
  return Object.assign(make("div", make("dt", name.replaceAll("_", " ")), make("dd", shown)), { title: value });
}

function showSummary() {
  const { figures, notice } = parse(dataElements("summary")[0]);
  byId("summary").append(...figures.map(makeFigure));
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
