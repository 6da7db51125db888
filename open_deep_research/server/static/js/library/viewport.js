// Pans and zooms a drawing, by dragging, the wheel, two fingers or a call.

const LARGEST = 3;
const MARGIN = 14;
const DRAG_PIXELS = 5;

export class Viewport {
  #frame;
  #drawing;
  #centre = { x: 0, y: 0 };
  #scale = 1;
  #pointers = new Map();
  #travelled = 0;

  /** `frame` is an `svg`, and `drawing` a group in it. */
  constructor(frame, drawing) {
    [this.#frame, this.#drawing] = [frame, drawing];
    frame.addEventListener("wheel", (event) => this.#turn(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => {
      if (event.isPrimary) this.#pointers.clear();
      this.#pointers.set(event.pointerId, event);
      this.#travelled = 0;
    });
    frame.addEventListener("pointermove", (event) => this.#drag(event));
    frame.addEventListener("pointerup", (event) => this.#pointers.delete(event.pointerId));
  }

  /** Shows the whole drawing, or as much of it as fits at the scale `smallest`. */
  fit(smallest = 0) {
    const { x, y, width, height } = this.#drawing.getBBox();
    this.#centre = { x: x + width / 2, y: y + height / 2 };
    this.#scale = Math.max(smallest, this.#fittingScale());
    this.draw();
  }

  /** Zooms, and keeps in place the point at this offset from the frame's middle. */
  zoom(factor, offset = { x: 0, y: 0 }) {
    const scale = Math.min(LARGEST, Math.max(this.#fittingScale() / 2, this.#scale * factor));
    for (const axis of ["x", "y"]) this.#centre[axis] += offset[axis] / this.#scale - offset[axis] / scale;
    this.#scale = scale;
    this.draw();
  }

  /** Centres a box of the drawing if it is not wholly in sight. */
  reveal({ x, y }, { width, height }) {
    const isInSight =
      (2 * Math.abs(x - this.#centre.x) + width) * this.#scale <= this.#frame.clientWidth &&
      (2 * Math.abs(y - this.#centre.y) + height) * this.#scale <= this.#frame.clientHeight;
    if (!isInSight) this.#centre = { x, y };
    this.draw();
  }

  draw() {
    const [width, height] = [this.#frame.clientWidth / this.#scale, this.#frame.clientHeight / this.#scale];
    const corner = [this.#centre.x - width / 2, this.#centre.y - height / 2];
    this.#frame.setAttribute("viewBox", [...corner, width, height].join(" "));
  }

  #fittingScale() {
    const { width, height } = this.#drawing.getBBox();
    const { clientWidth, clientHeight } = this.#frame;
    return Math.min(1.2, (clientWidth - 2 * MARGIN) / width, (clientHeight - 2 * MARGIN) / height);
  }

  #offsetOf({ clientX, clientY }) {
    const { x, y, width, height } = this.#frame.getBoundingClientRect();
    return { x: clientX - x - width / 2, y: clientY - y - height / 2 };
  }

  #turn(event) {
    event.preventDefault();
    this.zoom(Math.exp(-event.deltaY / 400), this.#offsetOf(event));
  }

  #drag(event) {
    const last = this.#pointers.get(event.pointerId);
    if (!last || !event.buttons) return;
    this.#pointers.set(event.pointerId, event);
    const [x, y] = [event.clientX - last.clientX, event.clientY - last.clientY];
    this.#travelled += Math.hypot(x, y);
    if (this.#travelled < DRAG_PIXELS) return;
    // With the pointer captured, the end of a drag is no click on what lies under it.
    this.#frame.setPointerCapture(event.pointerId);
    const other = [...this.#pointers.values()].find((each) => each !== event);
    if (other) {
      const apart = (from) => Math.hypot(from.clientX - other.clientX, from.clientY - other.clientY) || 1;
      return this.zoom(apart(event) / apart(last), this.#offsetOf(other));
    }
    this.#centre = { x: this.#centre.x - x / this.#scale, y: this.#centre.y - y / this.#scale };
    this.draw();
  }
}
