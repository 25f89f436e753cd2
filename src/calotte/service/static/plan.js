// Draws the floor plan. Regions and tracks are in metres, in the floor frame.

import { createSvg, getElement } from "./dom.js";
import { drawing, parseRegions } from "./drawing.js";

const DEFAULT_BOUNDS_M = [[-2, -2], [2, 2]];
const PADDING_M = 0.35;
const ZOOM_PADDING_M = 2;
const MIN_ZOOMABLE_EXTENT_M = 12;
const SENSOR_SIZE_PX = 8;
const MAX_TRAIL_POINTS = 21;
const ARROW_LABEL_OFFSET_PX = 38;
const HANDLE_RADIUS_PX = 11;

const planElement = getElement("plan");

let planViewport = { width: 0, height: 0, pixelsPerMetre: 1, originPx: [0, 0] };
let trailsByTrackId = new Map();

const roundToCentimetre = (metres) => Math.round(metres * 100) / 100;
const formatSvgPoints = (viewport, points) => points.map((point) => toPixels(viewport, point)).join(" ");

function toPixels({ originPx, pixelsPerMetre }, [x, y]) {
  return [originPx[0] + x * pixelsPerMetre, originPx[1] - y * pixelsPerMetre];
}

function toMetres({ originPx, pixelsPerMetre }, [x, y]) {
  return [(x - originPx[0]) / pixelsPerMetre, (originPx[1] - y) / pixelsPerMetre].map(roundToCentimetre);
}

export function getPointerPosition(event) {
  const bounds = planElement.getBoundingClientRect();
  return toMetres(planViewport, [event.clientX - bounds.left, event.clientY - bounds.top]);
}

export const getPlanCenter = () => toMetres(planViewport, [planViewport.width / 2, planViewport.height / 2]);

export function translatePoints(points, [dx, dy]) {
  return points.map(([x, y]) => [x + dx, y + dy].map(roundToCentimetre));
}

export function drawTracks(tracks) {
  const previousTrails = trailsByTrackId;
  trailsByTrackId = new Map();
  const elements = [];
  for (const { id, x, y } of tracks) {
    const trail = [...(previousTrails.get(id) ?? []), [x, y]].slice(-MAX_TRAIL_POINTS);
    trailsByTrackId.set(id, trail);
    const [cx, cy] = toPixels(planViewport, [x, y]);
    elements.push(
      createSvg("polyline", { class: "trail", points: formatSvgPoints(planViewport, trail) }),
      createSvg("circle", { class: "person", cx, cy, r: 8 }),
    );
  }
  getElement("people").replaceChildren(...elements);
}

function computePaddedRange(values, padding) {
  return [Math.min(...values) - padding, Math.max(...values) + padding];
}

/** Return the scale and the origin at which `element` shows all `regions` and, unless `isZoomed`, the footprint. */
function fitViewport(element, site, regions, isZoomed = false) {
  const { width, height } = element.getBoundingClientRect();
  const footprint = site.view.length ? site.view : DEFAULT_BOUNDS_M;
  const regionPoints = regions.flatMap((region) => region.points);
  const points = isZoomed ? regionPoints : [...footprint, ...regionPoints];
  const padding = isZoomed ? ZOOM_PADDING_M : PADDING_M;
  const [left, right] = computePaddedRange(points.map(([x]) => x), padding);
  const [bottom, top] = computePaddedRange(points.map(([, y]) => y), padding);
  const pixelsPerMetre = Math.max(Math.min(width / (right - left), height / (top - bottom)), 1);
  const originPx = [width / 2 - (left + right) / 2 * pixelsPerMetre, height / 2 + (top + bottom) / 2 * pixelsPerMetre];
  return { width, height, pixelsPerMetre, originPx };
}

function formatGridPath({ width, height, pixelsPerMetre, originPx }) {
  let path = "";
  for (let x = originPx[0] % pixelsPerMetre; x < width; x += pixelsPerMetre) path += `M${x} 0V${height}`;
  for (let y = originPx[1] % pixelsPerMetre; y < height; y += pixelsPerMetre) path += `M0 ${y}H${width}`;
  return path;
}

function createBackground(viewport, site) {
  const obstaclePath = site.things.map((point) => `M${toPixels(viewport, point)}h0`).join("");
  const [x, y] = viewport.originPx.map((coordinate) => coordinate - SENSOR_SIZE_PX / 2);
  return [
    createSvg("polygon", { class: "footprint", points: formatSvgPoints(viewport, site.view) }),
    createSvg("path", { class: "grid", d: formatGridPath(viewport) }),
    createSvg("path", { class: "obstacles", d: obstaclePath }),
    createSvg("rect", { class: "sensor", x, y, width: SENSOR_SIZE_PX, height: SENSOR_SIZE_PX }),
  ];
}

/** Create the arrow that shows the inward direction, on the first segment of a line. */
function createDirectionArrow(viewport, [[startX, startY], [endX, endY]]) {
  const [x, y] = toPixels(viewport, [(startX + endX) / 2, (startY + endY) / 2]);
  const angle = Math.atan2(startY - endY, endX - startX);
  const transform = `translate(${x} ${y}) rotate(${angle * 180 / Math.PI})`;
  const labelX = x - ARROW_LABEL_OFFSET_PX * Math.sin(angle);
  const labelY = y + ARROW_LABEL_OFFSET_PX * Math.cos(angle) + 4;
  return [
    createSvg("path", { class: "line", d: "M0 0V24M-7 16L0 24L7 16", transform }),
    createSvg("text", { x: labelX, y: labelY }, "in"),
  ];
}

function createShape(viewport, region) {
  const tag = region.kind === "line" ? "polyline" : "polygon";
  const points = formatSvgPoints(viewport, region.points);
  const className = region.occupancy ? region.kind : `${region.kind} no-entrance`;
  const elements = [createSvg(tag, { class: className, points }), createSvg(tag, { class: "hit-area", points })];
  if (region.kind === "line" && region.points.length > 1) elements.push(...createDirectionArrow(viewport, region.points));
  if (region.points.length > 0) {
    const [x, y] = toPixels(viewport, region.points[0]);
    elements.push(createSvg("text", { x, y: y - 16 }, region.name));
  }
  return elements;
}

function getControlAttributes(region, label) {
  return { "data-region": drawing.regions.indexOf(region), tabindex: 0, role: "button", "aria-label": label };
}

function createHandles(region) {
  const createHandle = (point, label, attributes) => {
    const [cx, cy] = toPixels(planViewport, point);
    return createSvg("circle", { cx, cy, r: HANDLE_RADIUS_PX, ...getControlAttributes(region, label), ...attributes });
  };
  const { points } = region;
  const vertexHandles = points.map((point, index) =>
    createHandle(point, `Corner ${index + 1}`, { class: "handle", "data-vertex": index }));
  if (drawing.isDraft) return vertexHandles;
  const center = [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
  return [createHandle(center, "Whole shape", { class: "handle move" }), ...vertexHandles];
}

function createRegionControl(region) {
  const attributes = getControlAttributes(region, `${region.name} (${region.kind})`);
  return createSvg("g", attributes, ...createShape(planViewport, region));
}

/** Redraw the edited regions. The keyboard focus moves to the new element with the same label. */
export function drawRegions() {
  const focusLabel = planElement.contains(document.activeElement) && document.activeElement.ariaLabel;
  const linesLast = drawing.regions.toSorted((a, b) => (a.kind === "line") - (b.kind === "line"));
  const controls = [...linesLast.map(createRegionControl), ...(drawing.selected ? createHandles(drawing.selected) : [])];
  getElement("regions").replaceChildren(...controls);
  if (focusLabel) (controls.find(({ ariaLabel }) => ariaLabel === focusLabel) ?? planElement).focus({ preventScroll: true });
}

export function drawPlan(site) {
  const isLarge = site.view.some(([ax, ay]) =>
    site.view.some(([bx, by]) => Math.hypot(bx - ax, by - ay) > MIN_ZOOMABLE_EXTENT_M));
  const canZoom = isLarge && drawing.regions.some((region) => region.points.length > 0);
  getElement("zoom-label").hidden = !canZoom;
  planViewport = fitViewport(planElement, site, drawing.regions, canZoom && getElement("zoom").checked);
  getElement("background").replaceChildren(...createBackground(planViewport, site));
  drawRegions();
}

/** Draw a response of /api/site in the SVG `element`, without controls. */
export function drawStaticPlan(element, site) {
  const regions = parseRegions(site);
  const viewport = fitViewport(element, site, regions);
  const shapes = regions.flatMap((region) => createShape(viewport, region));
  element.replaceChildren(...createBackground(viewport, site), ...shapes);
}
