// Which part of the timeline is on the screen, and how the pointer and the keys change that.

const Margin = 14;

class Viewer {
  // `tell(lines, pointer)` gets the details of what is pointed at, or with no pointer, of what is chosen.
  constructor(model, viewport, tell) {
    Object.assign(this, {model, viewport, tell, canvas: viewport.querySelector("canvas")});
    Object.assign(this, {from: 0, to: model.width, withMessages: true});
    this.arrange(true);
    this.listen();
  }

  get current() { return this.hovered ?? this.chosen; }
  pixel(x) { return Gutter + Margin + (x - this.from) / (this.to - this.from) * (this.width - Gutter - 2 * Margin); }
  place(pixel) { return this.from + (pixel - Gutter - Margin) / (this.width - Gutter - 2 * Margin) * (this.to - this.from); }
  top(line) { return AxisHeight + line.number * RowHeight - this.scroll; }

  visibleLines() {
    const first = Math.floor(this.scroll / RowHeight);
    return this.lines.slice(first, first + Math.ceil(this.height / RowHeight) + 1);
  }

  // A line of the screen is a row of spans, or a rank's memory.
  arrange(withMemory) {
    this.lines = this.model.rows.concat(withMemory ? this.model.memory : []).sort((a, b) => a.rank - b.rank);
    let isShaded = true;
    this.lines.forEach((line, number) => {
      line.isFirstOfRank = line.rank !== this.lines[number - 1]?.rank;
      if (line.isFirstOfRank) isShaded = !isShaded;
      Object.assign(line, {number, isShaded});
    });
    this.canvas.parentElement.style.height = `${AxisHeight + this.lines.length * RowHeight + 6}px`;
    this.draw();
  }

  draw() {
    const {canvas, viewport} = this;
    [this.width, this.height, this.scroll] = [viewport.clientWidth, viewport.clientHeight, viewport.scrollTop];
    Object.assign(canvas, {width: this.width * devicePixelRatio, height: this.height * devicePixelRatio});
    Object.assign(canvas.style, {width: `${this.width}px`, height: `${this.height}px`});
    new Painter(this).paint();
  }

  show(from, width) {
    this.from = Math.min(Math.max(from, 0), Math.max(this.model.width - width, 0));
    this.to = this.from + Math.min(width, this.model.width);
    this.draw();
  }

  showAll() { this.show(0, this.model.width); }
  pan(pixels) { this.show(this.place(Gutter + Margin + pixels), this.to - this.from); }

  zoom(factor, centre = this.chosen === undefined ? (this.from + this.to) / 2 : this.middleOf(this.chosen)) {
    const least = Math.max(this.model.narrowest * 2, this.model.width * 1e-10);
    const width = Math.min(Math.max((this.to - this.from) / factor, least), this.model.width);
    this.show(centre - (centre - this.from) * width / (this.to - this.from), width);
  }

  middleOf(span) {
    return (Math.max(this.model.left(span), this.from) + Math.min(this.model.right(span), this.to)) / 2;
  }

  // With enough around it to tell the story, and near enough for the names to be read.
  showFinding(finding) {
    const {model} = this;
    this.finding = finding;
    const spans = finding?.marks.map(mark => mark.span) ?? [];
    if (spans.length === 0) return this.draw();
    const least = of => spans.reduce((best, span) => Math.min(best, of(span)), Infinity);
    const [from, to] = [least(span => Math.max(model.left(span), model.right(span) - 12 * model.usual)), -least(span => -model.right(span))];
    const [first, last] = [least(span => model.row(span).number), -least(span => -model.row(span).number)];
    const spare = Math.max(this.height - AxisHeight - (last - first + 1) * RowHeight, 2 * RowHeight);
    this.viewport.scrollTop = first * RowHeight - spare / 2;
    const width = Math.max(1.4 * (to - from), 16 * model.usual);
    this.show((from + to - width) / 2, width);
  }

  choose(span) {
    if (span === undefined) return;
    const {model, viewport} = this;
    [this.chosen, this.hovered] = [span, undefined];
    const y = model.row(span).number * RowHeight;
    viewport.scrollTop = Math.min(Math.max(viewport.scrollTop, y + AxisHeight + 1.5 * RowHeight - this.height), y);
    const width = this.to - this.from;
    const isSeen = model.right(span) > this.from && model.left(span) < this.to;
    this.tell(model.describe(span));
    this.show(isSeen ? this.from : model.left(span) - width / 2, width);
  }

  stepAlong(by) {
    if (this.chosen === undefined) return this.stepAcross(0);
    const {spans} = this.model.row(this.chosen);
    this.choose(spans[spans.indexOf(this.chosen) + by]);
  }

  stepAcross(by) {
    const {model, chosen} = this;
    const row = chosen === undefined ? this.visibleLines().find(line => line.spans) : model.rows[model.spans.row[chosen] + by];
    if (row) this.choose(model.nearest(row, chosen === undefined ? this.from : this.middleOf(chosen)));
  }

  stepThroughFinding() {
    const spans = [...new Set(this.finding?.marks.map(mark => mark.span))];
    if (!spans.includes(this.chosen)) this.showFinding(this.finding);
    this.choose(spans[(spans.indexOf(this.chosen) + 1) % spans.length]);
  }

  hover(event) {
    const {model} = this;
    const [pixel, y] = [event.offsetX, event.offsetY - AxisHeight];
    const line = pixel > Gutter && y >= 0 ? this.lines[Math.floor((y + this.scroll) / RowHeight)] : undefined;
    const span = line?.spans ? model.nearest(line, this.place(pixel)) : undefined;
    const isHit = span !== undefined && this.pixel(model.left(span)) - 4 < pixel && pixel < this.pixel(model.right(span)) + 4;
    const before = this.hovered;
    this.hovered = isHit ? span : undefined;
    const memory = line?.bytes ? [`rank ${line.rank} holds ${bytesText(model.bytesAt(line, this.place(pixel)))}`, `its peak is ${bytesText(line.peak)}`] : [];
    this.tell(isHit ? model.describe(span) : memory, event);
    if (this.hovered !== before) this.draw();
  }

  press(event) {
    const actions = {
      "ArrowLeft": () => event.shiftKey ? this.pan(-200) : this.stepAlong(-1),
      "ArrowRight": () => event.shiftKey ? this.pan(200) : this.stepAlong(1),
      "ArrowUp": () => this.stepAcross(-1),
      "ArrowDown": () => this.stepAcross(1),
      "+": () => this.zoom(2),
      "=": () => this.zoom(2),
      "-": () => this.zoom(0.5),
      "0": () => this.showAll(),
      "f": () => this.stepThroughFinding(),
      "F": () => this.stepThroughFinding(),
    };
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  }

  listen() {
    const {canvas, viewport} = this;
    let grip;
    canvas.onpointerdown = event => {
      grip = {x: event.clientX, y: event.clientY};
      canvas.setPointerCapture(event.pointerId);
      this.hover(event);
      this.choose(this.hovered);
    };
    canvas.onpointerup = canvas.onpointercancel = () => { grip = undefined; };
    canvas.onpointermove = event => {
      if (!grip) return this.hover(event);
      this.tell([], event);
      viewport.scrollTop += grip.y - event.clientY;
      this.pan(grip.x - event.clientX);
      grip = {x: event.clientX, y: event.clientY};
    };
    canvas.onpointerleave = event => {
      this.hovered = undefined;
      this.tell([], event);
      this.draw();
    };
    canvas.addEventListener("wheel", event => {
      const zooms = event.ctrlKey || event.metaKey;
      if (!zooms && !event.shiftKey && Math.abs(event.deltaY) >= Math.abs(event.deltaX)) return;
      event.preventDefault();
      if (zooms) this.zoom(2 ** -Math.max(-0.6, Math.min(event.deltaY / 50, 0.6)), this.place(event.offsetX));
      else this.pan(event.deltaX || event.deltaY);
    }, {passive: false});
    viewport.onkeydown = event => this.press(event);
    viewport.onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(viewport);
  }
}
