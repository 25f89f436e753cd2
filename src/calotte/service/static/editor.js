// Pointer and keyboard input on the floor plan, and the controls that edit and save its regions.

import { addActionListener, formatSentence, requestJson, showMessage } from "./api.js";
import { getElement } from "./dom.js";
import {
  addDraftPoint, canRedo, canUndo, deleteSelected, drawing, hasUnsavedChanges, loadDrawing, recordUndoStep, redoEdit,
  serializeDrawing, startDraft, undoEdit,
} from "./drawing.js";
import { drawPlan, drawRegions, getPlanCenter, getPointerPosition, translatePoints } from "./plan.js";
import { addSiteListener, getSite, refreshSite, setSite } from "./site.js";

const HINTS = {
  idle: "Heads are detected in the blue area. Squares are 1 m. Tap a shape to edit it.",
  empty: "Add a line across the walking direction, within the blue area.",
  line: "Tap where the line starts, then where it ends. Its arrow will point in.",
  zone: "Tap each corner of the zone, then Done.",
  mask: "Tap each corner of the area to ignore, then Done.",
  selected: "Drag a corner, or the filled handle to move the whole shape. The arrow keys work too.",
};
const OVERRIDE_QUESTIONS = {
  overwrite_conflicts: "Save your version anyway? Cancel keeps your drawing unsaved.",
  allow_masked_lines: "Save it anyway?",
};
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const KEY_STEP_M = 0.05;
const LARGE_KEY_STEP_M = 0.25;
const DEFAULT_LINE_M = [[-0.5, 0], [0.5, 0]];
const DEFAULT_AREA_M = [[-0.5, 0.2], [0.5, 0.2], [0.5, 0.8], [-0.5, 0.8]];
const MIN_DRAG_DISTANCE_PX = 8; // A shorter movement is a tap.

const planElement = getElement("plan");
const addButtons = document.querySelectorAll("[data-add]");

let gesture = null;

function getHint() {
  if (drawing.isDraft) return HINTS[drawing.selected.kind];
  if (drawing.selected) return HINTS.selected;
  return drawing.regions.length ? HINTS.idle : HINTS.empty;
}

function renderEditor() {
  const { selected, isDraft } = drawing;
  drawRegions();
  planElement.classList.toggle("drafting", isDraft);
  getElement("hint").textContent = getHint();
  getElement("selection").hidden = selected === null || isDraft;
  getElement("flip").hidden = getElement("entrance-label").hidden = selected?.kind !== "line";
  getElement("done").hidden = !isDraft || selected.points.length < 3;
  // While the regions need redrawing, saving them unchanged confirms them.
  getElement("save").disabled = !(hasUnsavedChanges() || getSite().needs_redraw) || isDraft;
  getElement("discard").disabled = !hasUnsavedChanges();
  getElement("undo").disabled = !canUndo();
  getElement("redo").disabled = !canRedo();
  getElement("entrance").checked = selected?.occupancy;
  if (selected && getElement("name").value !== selected.name) getElement("name").value = selected.name;
  for (const button of addButtons) button.setAttribute("aria-pressed", isDraft && button.dataset.add === selected.kind);
}

function applyEdit(edit, undoKey = null) {
  recordUndoStep(undoKey);
  edit();
  renderEditor();
}

function findRegion(element) {
  const index = element.closest("[data-region]")?.dataset.region;
  return drawing.regions[index] ?? null;
}

/** Move one vertex of the selected region from `points`, or all of them if `vertex` is undefined. */
function moveSelected(points, offset, vertex) {
  const movedPoints = translatePoints(points, offset);
  drawing.selected.points = vertex === undefined ? movedPoints : points.with(vertex, movedPoints[vertex]);
}

function handlePointerDown(event) {
  if (!event.isPrimary || event.button !== 0) return;
  const region = findRegion(event.target);
  // A finger drags only handles. Anywhere else on the plan it scrolls the page.
  const isScrollable = event.pointerType !== "mouse" && !event.target.matches(".handle");
  gesture = {
    startEvent: event,
    region,
    startPoints: region?.points,
    vertex: event.target.dataset.vertex,
    isScrollable,
    hasMoved: false,
  };
  planElement.setPointerCapture(event.pointerId);
}

function handlePointerMove(event) {
  if (gesture?.startEvent.pointerId !== event.pointerId) return;
  const { startEvent, region, startPoints, vertex, isScrollable } = gesture;
  const distancePx = Math.hypot(event.clientX - startEvent.clientX, event.clientY - startEvent.clientY);
  gesture.hasMoved ||= distancePx >= MIN_DRAG_DISTANCE_PX;
  if (!gesture.hasMoved || isScrollable || drawing.isDraft || !drawing.regions.includes(region)) return;
  const start = getPointerPosition(startEvent);
  const offset = getPointerPosition(event).map((coordinate, axis) => coordinate - start[axis]);
  drawing.selected = region;
  applyEdit(() => moveSelected(startPoints, offset, vertex), gesture);
}

function handlePointerUp(event) {
  if (gesture?.startEvent.pointerId !== event.pointerId) return;
  const { startEvent, region, isScrollable, hasMoved } = gesture;
  gesture = null;
  if (hasMoved && isScrollable) return;
  if (drawing.isDraft) {
    const isStroke = hasMoved && drawing.selected.kind === "line" && drawing.selected.points.length === 0;
    applyEdit(() => (isStroke ? [startEvent, event] : [event]).map(getPointerPosition).forEach(addDraftPoint));
  } else if (!hasMoved) {
    drawing.selected = drawing.regions.includes(region) ? region : null;
    renderEditor();
  }
}

/** Apply a key that was pressed outside the text fields. Return whether it has a function. */
function applyKey({ key, target, shiftKey, ctrlKey, metaKey }) {
  const focusedRegion = drawing.isDraft ? null : findRegion(target);
  const region = focusedRegion ?? (target === planElement && !drawing.isDraft ? drawing.selected : null);
  if (ctrlKey || metaKey) {
    if (key.toLowerCase() !== "z") return false;
    (shiftKey ? redoEdit : undoEdit)();
  } else if (key === "Escape") {
    if (drawing.isDraft) applyEdit(deleteSelected);
    drawing.selected = null;
  } else if (region && (key === "Enter" || key === " ")) {
    drawing.selected = region;
  } else if (region && (key === "Delete" || key === "Backspace")) {
    drawing.selected = region;
    applyEdit(deleteSelected);
  } else if (region && key in ARROW_DIRECTIONS) {
    drawing.selected = region;
    const offset = ARROW_DIRECTIONS[key].map((sign) => sign * (shiftKey ? LARGE_KEY_STEP_M : KEY_STEP_M));
    const { vertex } = target.dataset;
    applyEdit(() => moveSelected(region.points, offset, vertex), `move ${region.id} ${vertex}`);
  } else {
    return false;
  }
  renderEditor();
  return true;
}

function addRegion(kind, event) {
  applyEdit(() => startDraft(kind));
  const isFromKeyboard = event.detail === 0;
  if (!isFromKeyboard) return;
  drawing.selected.points = translatePoints(kind === "line" ? DEFAULT_LINE_M : DEFAULT_AREA_M, getPlanCenter());
  drawing.isDraft = false;
  renderEditor();
  planElement.querySelector(".handle.move").focus();
}

/** Save the drawing. If the service objects, ask whether to override the objection. */
async function saveDrawing(overrides = {}) {
  let site;
  try {
    site = await requestJson("api/site", "PUT", { ...serializeDrawing(), allow_masked_lines: false, ...overrides });
  } catch (error) {
    const override = error.cause?.override;
    if (!override) throw error;
    if (confirm(`${formatSentence(error.message)}\n\n${OVERRIDE_QUESTIONS[override]}`)) {
      await saveDrawing({ ...overrides, [override]: true });
    }
    return;
  }
  loadDrawing(site);
  drawing.selected = null;
  setSite(site);
  showMessage("Saved.");
}

addSiteListener((site) => {
  if (gesture) return; // A change of scale would move the shape under the pointer.
  if (!hasUnsavedChanges()) loadDrawing(site);
  drawPlan(site);
  renderEditor();
});

for (const button of addButtons) button.addEventListener("click", (event) => addRegion(button.dataset.add, event));
getElement("name").addEventListener("input", ({ target }) => {
  applyEdit(() => { drawing.selected.name = target.value; }, `name ${drawing.selected.id}`);
});
getElement("zoom").addEventListener("change", () => drawPlan(getSite()));
getElement("entrance").addEventListener("change", ({ target }) => {
  applyEdit(() => { drawing.selected.occupancy = target.checked; });
});
addActionListener("flip", "click", () => applyEdit(() => drawing.selected.points.reverse()));
addActionListener("done", "click", () => applyEdit(() => { drawing.isDraft = false; }));
addActionListener("delete", "click", () => applyEdit(deleteSelected));
for (const [id, restoreState] of [["undo", undoEdit], ["redo", redoEdit]]) {
  addActionListener(id, "click", () => {
    restoreState();
    renderEditor();
  });
}
addActionListener("save", "click", () => saveDrawing());
addActionListener("discard", "click", async () => {
  loadDrawing(getSite());
  renderEditor();
  await refreshSite();
});

planElement.addEventListener("pointerdown", handlePointerDown);
planElement.addEventListener("pointermove", handlePointerMove);
planElement.addEventListener("pointerup", handlePointerUp);
planElement.addEventListener("pointercancel", () => { gesture = null; });
// CSS touch-action does not apply to the children of an SVG element.
planElement.addEventListener("touchstart", (event) => {
  if (event.target.matches(".handle")) event.preventDefault();
}, { passive: false });
addEventListener("keydown", (event) => {
  if (!event.target.closest("input, select, dialog") && applyKey(event)) event.preventDefault();
});
addEventListener("beforeunload", (event) => {
  if (hasUnsavedChanges()) event.preventDefault();
});
new ResizeObserver(() => drawPlan(getSite())).observe(planElement);
