// The regions (lines, zones and masks) that are being edited, and their undo history. Points are in metres.

const REGION_KINDS = ["line", "zone", "mask"];
const ID_BYTE_COUNT = 4;

export const drawing = {
  regions: [],
  selected: null,
  isDraft: false, // Whether points are still being added to the selected region.
};

let base = { line: [], zone: [], mask: [], mount: null }; // The site that the edits started from.
let undoStack = [];
let redoStack = [];
let lastEditKey = null;

function parseRegion(kind, { id, name, points, start, end, occupancy = true }) {
  return { kind, id, name, points: structuredClone(points ?? [start, end]), occupancy };
}

export const parseRegions = (site) => REGION_KINDS.flatMap((kind) => site[kind].map((table) => parseRegion(kind, table)));

function serializeRegion({ kind, id, name, points, occupancy }) {
  if (kind !== "line") return { id, name, points };
  return { id, name, occupancy, ...(points.length === 2 ? { start: points[0], end: points[1] } : { points }) };
}

/** Return the body of PUT /api/site. */
export function serializeDrawing() {
  const body = { line: [], zone: [], mask: [], base };
  for (const region of drawing.regions) body[region.kind].push(serializeRegion(region));
  return body;
}

export const hasUnsavedChanges = () => JSON.stringify(drawing.regions) !== JSON.stringify(parseRegions(base));
export const canUndo = () => undoStack.length > 0;
export const canRedo = () => redoStack.length > 0;

/** Replace the regions with those of a response of /api/site. The history is kept only if they are the same. */
export function loadDrawing(site) {
  const { line, zone, mask, mount } = site;
  base = { line, zone, mask, mount };
  if (!hasUnsavedChanges()) return;
  Object.assign(drawing, { regions: parseRegions(site), selected: null, isDraft: false });
  undoStack = [];
  redoStack = [];
}

/** Call this before each edit. Consecutive edits with the same `key`, such as keystrokes, are undone together. */
export function recordUndoStep(key = null) {
  if (key === null || key !== lastEditKey) undoStack.push(structuredClone(drawing));
  lastEditKey = key;
  redoStack = [];
}

function restoreState(sourceStack, targetStack) {
  if (sourceStack.length === 0) return;
  targetStack.push(structuredClone(drawing));
  Object.assign(drawing, sourceStack.pop());
  lastEditKey = null;
}

export const undoEdit = () => restoreState(undoStack, redoStack);
export const redoEdit = () => restoreState(redoStack, undoStack);

export function deleteSelected() {
  const regions = drawing.regions.filter((region) => region !== drawing.selected);
  Object.assign(drawing, { regions, selected: null, isDraft: false });
}

export function startDraft(kind) {
  if (drawing.isDraft) deleteSelected();
  let suffix = 1;
  while (drawing.regions.some((region) => region.name === `${kind} ${suffix}`)) suffix++;
  // Without an id, the service would match the region by name, possibly to one that has just been deleted.
  const idBytes = crypto.getRandomValues(new Uint8Array(ID_BYTE_COUNT));
  const id = Array.from(idBytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  drawing.selected = parseRegion(kind, { id, name: `${kind} ${suffix}`, points: [] });
  drawing.isDraft = true;
  drawing.regions.push(drawing.selected);
}

export function addDraftPoint(point) {
  const { kind, points } = drawing.selected;
  points.push(point);
  if (kind === "line" && points.length === 2) drawing.isDraft = false;
}
