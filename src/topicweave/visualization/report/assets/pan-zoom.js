// Panning and zooming of a canvas by mouse, touch and keyboard.

const [MIN_ZOOM, MAX_ZOOM] = [0.5, 40];
const MAX_TAP_DISTANCE = 5; // In pixels. A pointer that moves further is dragging.
const PAN_BY_KEY = { ArrowLeft: [40, 0], ArrowRight: [-40, 0], ArrowUp: [0, 40], ArrowDown: [0, -40] };
const ZOOM_BY_KEY = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };

/**
 * Attach the event handlers to `canvas`, and return a camera that draws a point p at `p * zoom + (x, y)`.
 * `onChange` runs when the camera moves. `onTap` and `onHover` receive the pointer's position, or for `onHover` null
 * when it leaves. All positions are in pixels from the centre of the canvas.
 */
function createCamera(canvas, { onChange, onTap, onHover }) {
  const camera = {
    x: 0,
    y: 0,
    zoom: 1,
    setTransform(x, y, zoom) {
      Object.assign(camera, { x, y, zoom });
      onChange();
    },
    panBy: (dx, dy) => camera.setTransform(camera.x + dx, camera.y + dy, camera.zoom),
    zoomBy(factor, [x, y] = [0, 0]) {
      const ratio = Math.min(Math.max(camera.zoom * factor, MIN_ZOOM), MAX_ZOOM) / camera.zoom;
      camera.setTransform(x + (camera.x - x) * ratio, y + (camera.y - y) * ratio, camera.zoom * ratio);
    },
  };
  const getPosition = (event) => [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];
  const computeDistance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
  const positionByPointer = new Map();
  let dragDistance = 0;

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    positionByPointer.set(event.pointerId, getPosition(event));
    dragDistance = positionByPointer.size > 1 ? Infinity : 0;
  };
  canvas.onpointermove = (event) => {
    const [previous, current] = [positionByPointer.get(event.pointerId), getPosition(event)];
    if (!previous) return onHover(current);
    const pinchAnchor = [...positionByPointer.values()].find((position) => position !== previous);
    positionByPointer.set(event.pointerId, current);
    dragDistance += computeDistance(previous, current);
    if (pinchAnchor)
      camera.zoomBy(computeDistance(current, pinchAnchor) / (computeDistance(previous, pinchAnchor) || 1), pinchAnchor);
    else camera.panBy(current[0] - previous[0], current[1] - previous[1]);
  };
  canvas.onpointerup = (event) =>
    positionByPointer.delete(event.pointerId) && dragDistance < MAX_TAP_DISTANCE && onTap(getPosition(event));
  canvas.onpointercancel = (event) => positionByPointer.delete(event.pointerId);
  canvas.onpointerleave = () => onHover(null);
  canvas.onwheel = (event) => {
    event.preventDefault();
    camera.zoomBy(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), getPosition(event));
  };
  canvas.onkeydown = (event) => {
    const [offset, factor] = [PAN_BY_KEY[event.key], ZOOM_BY_KEY[event.key]];
    if (event.ctrlKey || event.metaKey || !(offset || factor)) return;
    event.preventDefault();
    if (offset) camera.panBy(...offset);
    else camera.zoomBy(factor);
  };
  return camera;
}
