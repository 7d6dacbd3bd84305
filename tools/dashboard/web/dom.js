// Builds and updates the page. Strings only ever become text nodes, so users' text stays text.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") node.style.cssText = value;
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(3).filter(child => child != null && child !== false));
  return node;
}

// h("p.quiet", {title: "…"}, "text", child…); the attributes may be left out.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const names = [...classes, attributes.class].filter(Boolean).join(" ");
  return fill(document.createElement(tag), {...attributes, class: names || null}, rest);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Makes `parent` hold `children` by changing only what differs, which keeps the focus, a
// selection and a half-made tap alive through a refresh.
export function patch(parent, ...children) {
  const wanted = [...fill(document.createDocumentFragment(), {}, children).childNodes];
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old.nodeName !== node.nodeName || !old.attributes) old.replaceWith(node);
    else {
      for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
      fill(old, Object.fromEntries([...node.attributes].map(a => [a.name, a.value])), []);
      patch(old, [...node.childNodes]);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

export function table(headings, rows) {
  const heading = text => {
    const [words, classes] = text.split("|");
    return h("th", {class: classes}, words);
  };
  return h("div.card.scroll", h("table", h("thead", h("tr", headings.map(heading))), h("tbody", rows)));
}

export function tile(title, value, detail, tone) {
  return h("div.card.padded.tile", {class: tone}, h("small", title), h("b", value),
           detail != null && h("small", detail));
}

// A row of buttons of which one is pressed.
export function choices(names, chosen, choose) {
  const row = h("div.choices");
  const draw = pressed =>
    patch(row, names.map(name => h("button", {"aria-pressed": `${name === pressed}`}, name)));
  row.addEventListener("click", ({target}) => {
    if (!target.matches("button")) return;
    draw(target.textContent);
    choose(target.textContent);
  });
  draw(chosen);
  return row;
}
