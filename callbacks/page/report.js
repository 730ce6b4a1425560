"use strict";
const PAGE_SIZE = 8;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
let page = 0;

// Names come from users' files, so they only ever become text nodes.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function view(item, index, clean) {
  const [camera, prediction, confidence, cleanConfidence, changed] = item.views[index];
  const says = `${clean ? item.label : prediction} ${Math.round(100 * (clean ? cleanConfidence : confidence))}%`;
  const source = data.previews[item.pictures[index]?.[Number(clean)]];
  const picture = source ? [element("img", { src: source, alt: `${camera}, ${clean ? "clean" : "attacked"}` })] : [];
  const verdict = element("span", { className: changed && !clean ? "changed" : "" }, says);
  return element("figure", {}, ...picture, element("figcaption", {}, `${camera}: `, verdict));
}

function card(item, clean) {
  const outcome = item.status === "ok" ? item.outcome : `${item.outcome} (${item.status})`;
  const article = element(
    "article",
    { tabIndex: 0, className: clean ? "clean" : "attacked" },
    element("h3", {}, `${item.label} ${item.aim}, victim ${item.victim}: ${outcome}`),
    element("p", { className: "note" }, `${clean ? "Clean" : "Attacked"} · ${item.image} · ${item.example}`),
    element("div", { className: "views" }, ...item.views.map((_, index) => view(item, index, clean))),
  );
  article.onclick = () => {
    const flipped = card(item, !clean);
    article.replaceWith(flipped);
    flipped.focus({ preventScroll: true });
  };
  article.onkeydown = (event) => event.key === "Enter" && article.onclick();
  return article;
}

function show(wanted) {
  const matching = data.cases.filter((item) => ["victim", "outcome"].every((key) => ["", item[key]].includes(byId(key).value)));
  page = wanted;
  const first = page * PAGE_SIZE;
  const shown = matching.slice(first, first + PAGE_SIZE);
  byId("cases").replaceChildren(...shown.map((item) => card(item, byId("clean").checked)));
  byId("count").textContent = shown.length ? `${first + 1}–${first + shown.length} of ${matching.length}` : "No such case";
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + PAGE_SIZE >= matching.length;
}

for (const outcome of new Set(data.cases.map((item) => item.outcome))) byId("outcome").append(new Option(outcome));
byId("victim").onchange = byId("outcome").onchange = () => show(0);
byId("clean").onchange = () => show(page);
byId("previous").onclick = () => show(page - 1);
byId("next").onclick = () => show(page + 1);
show(0);
