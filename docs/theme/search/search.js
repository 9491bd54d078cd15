// Search with lunr, over the sections that pages.py lists. MkDocs's own script fetches its list
// in a worker, and a browser allows neither to a page that was opened from disk.

const [query, count, results] = document.querySelectorAll("#query, #count, #results");

// Dots and brackets end a word, so that `layernorm` finds `tg.nn.LayerNorm`.
lunr.tokenizer.separator = /[^\p{L}\p{N}_]/u;
const index = lunr(function () {
  this.pipeline.remove(lunr.stopWordFilter); // `where`, `any` and `all` are functions here
  this.field("title", { boost: 10 });
  this.field("within");
  this.field("text");
  sections.forEach((section, id) => this.add({ ...section, id }));
});

// The best matches first. The words may also be part of a name: `layer norm`, `cross ent`.
function find(words) {
  const stems = words.flatMap((word) => index.pipeline.runString(word));
  const matches = index.query((search) => {
    search.term([...words, words.join("_")], { boost: 10 });
    search.term(`*${stems.join("*")}*`, { boost: words.length > 1 ? 20 : 1, usePipeline: false });
  });
  return matches.map(({ ref }) => sections[ref]);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function result({ location, title, within, text }, word) {
  const start = Math.max(0, text.toLowerCase().indexOf(word) - 60), end = start + 240;
  const excerpt = (start ? "…" : "") + text.slice(start, end) + (end < text.length ? "…" : "");
  const link = element("a", { href: location }, title);
  const heading = element("h3", {}, link, " ", element("small", {}, within));
  return element("article", {}, heading, element("p", {}, excerpt));
}

function show() {
  const words = lunr.tokenizer(query.value).map(String);
  const found = words.length ? find(words) : [];
  count.textContent = words.length ? `Sections found: ${found.length}` : "";
  results.replaceChildren(...found.map((section) => result(section, words[0])));
  history.replaceState(null, "", `?${new URLSearchParams({ q: query.value })}`); // for Back
}

query.value = new URLSearchParams(location.search).get("q") ?? "";
query.addEventListener("input", show);
show();
