// DOM helpers. Strings are inserted as text nodes only, so that a user-defined name is never parsed as markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

export const getElement = (id) => document.getElementById(id);

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export function createHtml(tag, attributes, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

export function createSvg(tag, attributes, ...children) {
  return populateElement(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

export function setListItems(id, texts) {
  getElement(id).replaceChildren(...texts.map((text) => createHtml("li", {}, text)));
}
