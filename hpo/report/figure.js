// One figure: it is drawn when it comes into sight, and turns clicks and drags into choices of trials.

const screenConfig = JSON.parse(document.getElementById("config").textContent);
const tooltip = document.getElementById("tooltip");
const PRINTED_WIDTH = 680;
const NEAR = 14; // pixels

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function makeSvg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const button = (label, onclick, properties = {}) => make("button", {onclick, ...properties}, label);

// Expressions are interpreted (ast), because the page's policy forbids eval.
const embed = (element, spec) =>
  vegaEmbed(element, spec, {mode: "vega-lite", renderer: "svg", ast: true, actions: false, tooltip: false, hover: false});

function distanceToSegment(point, from, to) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const along = ((point.x - from.x) * dx + (point.y - from.y) * dy) / (dx * dx + dy * dy || 1);
  const share = Math.max(0, Math.min(1, along));
  return Math.hypot(from.x + share * dx - point.x, from.y + share * dy - point.y);
}

class Figure {
  zoomed = {x: null, y: null};
  dragZooms = false;
  inSight = false;
  queue = Promise.resolve();

  constructor(element, section) {
    this.element = element;
    this.section = section;
    this.plot = element.querySelector(".plot");
    this.canvas = this.plot.appendChild(make("div"));
    this.plot.onpointerdown = event => this.startDrag(event);
    this.plot.onpointermove = event => this.drag ? this.moveDrag(event) : this.hover(event);
    this.plot.onpointerup = event => this.endDrag(event);
    this.plot.onpointercancel = () => this.cancelDrag(); // a swipe that the browser took for scrolling
    this.plot.onpointerleave = () => tooltip.hidden = true;
    this.plot.ondblclick = () => this.zoom({x: null, y: null});
    const notice = entries => {
      this.inSight = entries.at(-1).isIntersecting;
      this.refresh();
    };
    new IntersectionObserver(notice, {rootMargin: "200px"}).observe(element);
    new ResizeObserver(() => this.refresh()).observe(this.plot);
  }

  get definition() {
    return this.section.data.figures[this.element.dataset.key];
  }

  get choosesRanges() {
    return Object.keys(this.definition.axes).length > 0;
  }

  /** The specification as the reader has it now: without hidden strategies, and with the zoom. */
  spec(paper) {
    const {spec} = this.definition;
    const now = {zoom_x: this.zoomed.x, zoom_y: this.zoomed.y, paper};
    const params = spec.params.map(({name, value}) => {
      if (name === "strategies") return {name, value: value.filter(style => !page.hidden.has(style.name))};
      return {name, value: name in now ? now[name] : value};
    });
    return {...spec, params};
  }

  records() {
    return this.definition.keys.length ? this.section.records(this.definition) : [];
  }

  refresh() {
    if (this.inSight || page.printing) {
      this.queue = this.queue.then(() => this.draw()).catch(reportError);
    }
    return this.queue;
  }

  async draw() {
    if (!this.element.isConnected || this.drag) return;
    const printedWidth = this.element.matches(".wide") ? PRINTED_WIDTH : PRINTED_WIDTH / 2;
    const width = page.printing ? printedWidth : this.plot.clientWidth;
    const legend = {...screenConfig.legend, columns: width < 480 ? 2 : 4};
    const spec = {...this.spec("var(--paper)"), width, config: {...screenConfig, legend}};
    const text = JSON.stringify(spec);
    if (text !== this.drawnSpec) {
      this.view?.finalize();
      this.view = (await embed(this.canvas, {...spec, datasets: {trials: this.records()}})).view;
      this.drawTools();
      this.drawLegend();
    } else if (this.drawnState !== this.section.state && this.definition.keys.length) {
      await this.view.data("trials", this.records()).runAsync();
    }
    this.drawnSpec = text;
    this.drawnState = this.section.state;
  }

  drawTools() {
    const {zoom, whole} = this.definition;
    const tools = [];
    if (this.zoomed.x || this.zoomed.y) {
      tools.push(button("Reset", () => this.zoom({x: null, y: null})));
    } else if (Object.keys(whole).length) {
      tools.push(button("Show all", () => this.zoom(whole), {title: "Widen the axes to hold the worst results too"}));
    }
    if (zoom) {
      const toggle = event => event.target.ariaPressed = this.dragZooms = !this.dragZooms;
      this.dragZooms ||= !this.choosesRanges;
      const properties = {title: "While this is on, dragging zooms in", ariaPressed: this.dragZooms};
      tools.push(this.choosesRanges ? button("Zoom", toggle, properties) : make("span", {className: "quiet"}, "Drag to zoom"));
    }
    this.element.querySelector(".tools").replaceChildren(...tools, button("Save SVG", () => this.save()));
    this.plot.classList.toggle("draggable", Boolean(zoom) || this.choosesRanges);
  }

  drawLegend() {
    const styles = this.definition.spec.params.find(param => param.name === "strategies").value;
    const entries = styles.map(({name, stroke, fill, shape}) => {
      const entry = button(name, () => page.toggle(name), {ariaPressed: !page.hidden.has(name), title: "Hide or show"});
      const marker = makeSvg("path", {d: shape, stroke, fill, "stroke-width": 0.3});
      entry.prepend(makeSvg("svg", {viewBox: "-1.4 -1.4 2.8 2.8"}, marker));
      return entry;
    });
    this.element.querySelector(".legend").replaceChildren(...entries);
  }

  zoom(ranges) {
    this.zoomed = {...this.zoomed, ...ranges};
    this.refresh();
  }

  async save() {
    const {paper, subject} = this.definition;
    const {view} = await embed(make("div"), {...this.spec("white"), ...paper, datasets: {trials: this.records()}});
    const svg = (await view.toSVG()).replace(/ width="([\d.]+)" height="([\d.]+)"/, ' width="$1pt" height="$2pt" color="black"');
    view.finalize();
    const href = URL.createObjectURL(new Blob([svg], {type: "image/svg+xml"}));
    make("a", {href, download: `${subject}-${this.element.dataset.key}.svg`}).click();
  }

  /** Where the pointer is, in the pixels of the figure's scales. */
  locate({clientX, clientY}) {
    const frame = this.canvas.querySelector(".role-frame");
    return new DOMPoint(clientX, clientY).matrixTransform(frame.getScreenCTM().inverse());
  }

  /** The nearest mark that can say something. Lines are too thin, and points too small, to be hit exactly. */
  nearest(event) {
    const point = this.locate(event);
    let found = null;
    let least = NEAR;
    if (point.x < -NEAR || point.y < -NEAR || point.x > this.view.width() + NEAR || point.y > this.view.height() + NEAR) {
      return null;
    }
    const visit = mark => mark.items.forEach((item, index) => {
      if (mark.marktype === "group") return item.items.forEach(visit);
      if (item.datum.row === undefined && !item.tooltip) return;
      const next = mark.marktype === "line" ? mark.items[index + 1] ?? item : item;
      let distance = mark.marktype === "rect" && item.bounds.contains(point.x, point.y)
        ? -1 : distanceToSegment(point, item, next);
      if (item.datum.matches === false) distance += NEAR / 2;
      if (distance <= least) [found, least] = [item, distance];
    });
    visit(this.view.scenegraph().root);
    return found;
  }

  hover(event) {
    const item = this.view && this.nearest(event);
    tooltip.hidden = !item;
    if (!item) return;
    tooltip.textContent = item.tooltip
      ? Object.entries(item.tooltip).map(([name, value]) => `${name}: ${value}`).join("\n")
      : this.section.describe(item.datum.row);
    const left = Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20);
    const below = event.clientY + 14 + tooltip.offsetHeight < innerHeight;
    const top = below ? event.clientY + 14 : event.clientY - 14 - tooltip.offsetHeight;
    Object.assign(tooltip.style, {left: `${Math.max(left, 0)}px`, top: `${Math.max(top, 0)}px`});
  }

  startDrag(event) {
    if (!this.view || event.button) return;
    this.plot.setPointerCapture(event.pointerId);
    this.drag = {start: event, box: this.plot.appendChild(make("div", {className: "brush", hidden: true}))};
  }

  /** Whether the drag so far spans x, and y. A flat one spans only one. A finger only ever taps or scrolls. */
  spans(event) {
    const {start} = this.drag;
    const counts = event.pointerType !== "touch" && this.plot.matches(".draggable");
    return {x: counts && Math.abs(event.clientX - start.clientX) > 8, y: counts && Math.abs(event.clientY - start.clientY) > 8};
  }

  moveDrag(event) {
    const {start, box} = this.drag;
    const corner = this.plot.getBoundingClientRect();
    box.hidden = !Object.values(this.spans(event)).includes(true);
    tooltip.hidden = true;
    Object.assign(box.style, {
      left: `${Math.min(start.clientX, event.clientX) - corner.left}px`,
      top: `${Math.min(start.clientY, event.clientY) - corner.top}px`,
      width: `${Math.abs(event.clientX - start.clientX)}px`,
      height: `${Math.abs(event.clientY - start.clientY)}px`,
    });
  }

  cancelDrag() {
    this.drag?.box.remove();
    this.drag = null;
    this.refresh();
  }

  endDrag(event) {
    if (!this.drag) return;
    const spans = this.spans(event);
    const corners = [this.locate(this.drag.start), this.locate(event)];
    const spanned = ["x", "y"].filter(axis => spans[axis]);
    const along = axis => corners.map(corner => this.view.scale(axis).invert(corner[axis])).sort((a, b) => a - b);
    const {axes, zoom} = this.definition;
    if (!spanned.length) {
      const row = this.nearest(event)?.datum.row;
      if (row !== undefined) this.section.choose(row);
    } else if (this.dragZooms) {
      this.zoom(Object.fromEntries(spanned.filter(axis => zoom.includes(axis)).map(axis => [axis, along(axis)])));
    } else if (axes.rows) {
      const column = axes.rows[Math.round(this.view.scale("y").invert(corners[0].y))];
      const at = share => column.log
        ? column.low * (column.high / column.low) ** share : column.low + share * (column.high - column.low);
      if (column && spans.x) this.section.narrow(column.key, openEnded(along("x").map(at), [column.low, column.high]));
    } else {
      for (const axis of spanned) this.section.narrow(axes[axis], openEnded(along(axis), this.view.scale(axis).domain()));
    }
    this.cancelDrag();
  }
}

/** A range that reaches an end of its axis also takes the trials beyond that end. */
function openEnded([low, high], ends) {
  return [low <= Math.min(...ends) ? -Infinity : low, high >= Math.max(...ends) ? Infinity : high];
}
