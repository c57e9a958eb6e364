"use strict";
const root = document.documentElement;
root.classList.add("js");

// Only a page of each group is laid out at a time, which keeps ten thousand items quick.
const PAGE = 100;
const figure = (number) => number.toLocaleString("en");

// Returns a function that shows the group's matching items, and says whether there are any.
function pagerOf(group) {
  const [count, more] = [group.querySelector("output"), group.querySelector(".more")];
  const items = [...group.querySelectorAll(".item")];
  let [found, shown] = [[], []];

  function show(limit) {
    for (const item of shown) item.classList.remove("shown");
    shown = found.slice(0, limit);
    for (const item of shown) {
      const unparsed = item.querySelector("noscript");
      if (unparsed) unparsed.outerHTML = unparsed.textContent;
      item.classList.add("shown");
    }
    group.hidden = !found.length;
    more.hidden = shown.length === found.length;
    count.value = (more.hidden ? "" : `${figure(shown.length)} of `) + figure(found.length);
  }

  more.addEventListener("click", () => {
    const next = shown.length;
    show(next * 2);
    shown[next].firstElementChild.focus();
  });
  return (matches) => {
    found = items.filter(matches);
    show(PAGE);
    return found.length > 0;
  };
}

function filterWith(form) {
  const pagers = [...document.querySelectorAll(".group")].map(pagerOf);
  const has = (list, word) => !word || (list ?? "").split(" ").includes(word);
  const textOf = (item) => (item.words ??= item.firstElementChild.textContent.toLowerCase());

  function filter() {
    const { kind, tag, text } = Object.fromEntries(new FormData(form));
    const words = text.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (item) =>
      has(item.dataset.kinds, kind) &&
      has(item.dataset.tags, tag) &&
      words.every((word) => textOf(item).includes(word));
    document.getElementById("nothing").hidden = pagers.map((show) => show(matches)).includes(true);
  }

  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  filter();
}

addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme").addEventListener("click", () => {
    const dark = root.style.colorScheme
      ? root.style.colorScheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    root.style.colorScheme = dark ? "light" : "dark";
  });
  const form = document.getElementById("filters");
  if (form) filterWith(form);
});
