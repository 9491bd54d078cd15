// Search with lunr, over the sections that MkDocs lists. MkDocs's own script fetches that list
// in a worker, and a browser allows neither to a page that was opened from disk.

const [query, count, results] = ["query", "count", "results"].map((id) => document.getElementById(id));

// Dots and brackets end a word, so that `layernorm` finds `tg.nn.LayerNorm`.
lunr.tokenizer.separator = /[^\p{L}\p{N}_]/u;
const index = lunr(function () {
  this.pipeline.remove(lunr.stopWordFilter); // `where`, `any` and `all` are functions here
  this.field("title", { boost: 20 });
  this.field("text");
  sections.forEach((section, id) => this.add({ ...section, id }));
});

// The sections that have every word. The last may be unfinished.
function find(words) {
  const matches = index.query((search) => {
    words.forEach((word) => search.term(word, { boost: 10 }));
    search.term(words.at(-1) + "*", { usePipeline: false });
  });
  const hasWord = (word) => new Set(index.search(`${word} ${word}*`).map((match) => match.ref));
  const required = words.map(hasWord);
  return matches.filter(({ ref }) => required.every((refs) => refs.has(ref))).map(({ ref }) => sections[ref]);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function show() {
  const words = lunr.tokenizer(query.value).map(String);
  const found = words.length ? find(words) : [];
  count.textContent = words.length ? `Sections found: ${found.length}` : "";
  results.replaceChildren(...found.map(({ location, title, within, text }) => {
    const start = Math.max(0, text.toLowerCase().indexOf(words[0]) - 60);
    const link = element("a", { href: location }, title);
    const excerpt = `${start ? "…" : ""}${text.slice(start, start + 240)}${text.length > start + 240 ? "…" : ""}`;
    return element("article", {}, element("h3", {}, link, " ", element("small", {}, within)), element("p", {}, excerpt));
  }));
  history.replaceState(null, "", `?${new URLSearchParams({ q: query.value })}`); // for Back
}

query.value = new URLSearchParams(location.search).get("q") ?? "";
query.addEventListener("input", show);
show();
