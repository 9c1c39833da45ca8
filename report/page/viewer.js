// Which part of the timeline is on the screen, and how the pointer and the keys change that.

const Margin = 14;
const RowHeight = 26;
const FirstLine = AxisHeight + 4;

class Viewer {
  // `tell(lines, pointer)` gets the details of what is pointed at, or with no pointer, of what is chosen.
  constructor(model, viewport, tell) {
    Object.assign(this, {model, viewport, tell, canvas: viewport.querySelector("canvas"), backdrop: document.createElement("canvas")});
    Object.assign(this, {from: 0, to: model.width, withMessages: true, withLanes: true, withMemory: true});
    this.listen();
  }

  get current() { return this.hovered ?? this.chosen; }
  pixel(x) { return Gutter + Margin + (x - this.from) / (this.to - this.from) * (this.width - Gutter - 2 * Margin); }
  place(pixel) { return this.from + (pixel - Gutter - Margin) / (this.width - Gutter - 2 * Margin) * (this.to - this.from); }
  top(line) { return FirstLine + line.number * this.rowHeight - this.scroll; }
  isFilteredOut(span) { return this.microbatch !== undefined && this.model.spans.microbatch[span] !== this.microbatch; }
  isSeen(span) { return this.model.right(span) > this.from && this.model.left(span) < this.to; }

  visibleLines() {
    const first = Math.floor(this.scroll / this.rowHeight);
    return this.lines.slice(first, first + Math.ceil(this.height / this.rowHeight) + 1);
  }

  // A line of the screen shows rows of spans, or a rank's memory. Each row takes the number of its line.
  arrange() {
    const {model, withLanes} = this;
    const lanes = withLanes ? model.rows.map(row => [row]) : model.mainRows();
    this.lines = [...lanes.map(rows => ({rank: rows[0].rank, rows, name: withLanes ? rows[0].name : ""})),
                  ...(this.withMemory ? model.memory : []).map(memory => ({rank: memory.rank, rows: [], memory}))];
    this.lines.sort((a, b) => a.rank - b.rank);
    const firstLines = new Map();
    this.lines.forEach((line, number) => {
      const isFirstOfRank = !firstLines.has(line.rank);
      if (isFirstOfRank) firstLines.set(line.rank, number);
      Object.assign(line, {number, isFirstOfRank, isShaded: firstLines.size % 2 === 0});
      for (const row of line.rows) row.number = number;
    });
    for (const row of withLanes ? [] : model.rows) row.number = firstLines.get(row.rank);
    const room = parseFloat(getComputedStyle(this.viewport).maxHeight) - FirstLine - 8;
    this.rowHeight = withLanes ? RowHeight : Math.min(Math.max(Math.floor(room / this.lines.length), 4), RowHeight);
    this.canvas.parentElement.style.height = `${FirstLine + this.lines.length * this.rowHeight + 6}px`;
    this.measure();
    this.draw();
  }

  measure() {
    const {viewport} = this;
    [this.width, this.height, this.scroll] = [viewport.clientWidth, viewport.clientHeight, viewport.scrollTop];
  }

  // However often it is asked, it paints once a frame.
  draw() {
    this.request ??= requestAnimationFrame(() => {
      this.request = undefined;
      this.measure();
      Object.assign(this.canvas.style, {width: `${this.width}px`, height: `${this.height}px`});
      new Painter(this, this.backdrop).paintRun();
      this.drawFocus();
    });
  }

  // Over a copy of the run, so that the pointer costs as little in a large run as in a small one.
  drawFocus() {
    if (this.request === undefined) new Painter(this, this.canvas).paintFocus();
  }

  show(from, width) {
    this.from = Math.min(Math.max(from, 0), Math.max(this.model.width - width, 0));
    this.to = this.from + Math.min(width, this.model.width);
    this.draw();
  }

  showAll() {
    this.model.widen([]);
    this.show(0, this.model.width);
  }

  pan(pixels) { this.show(this.place(Gutter + Margin + pixels), this.to - this.from); }

  zoom(factor, centre = this.isSeen(this.chosen) ? this.middleOf(this.chosen) : (this.from + this.to) / 2) {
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
    const cast = finding ? castOf(finding) : new Map();
    if (cast.size === 0) return this.draw();
    const numbers = [...cast.keys()].map(span => model.row(span).number);
    const [first, last] = [leastOf(numbers), -leastOf(numbers.map(number => -number))];
    const spare = Math.max(this.height - FirstLine - (last - first + 1) * this.rowHeight, 2 * RowHeight);
    this.viewport.scrollTop = first * this.rowHeight - spare / 2;
    this.measure();
    this.show(...new Framer(this, cast).frame());
  }

  choose(span) {
    if (span === undefined) return;
    const {model, viewport} = this;
    [this.chosen, this.hovered] = [span, undefined];
    const y = model.row(span).number * this.rowHeight;
    viewport.scrollTop = Math.min(Math.max(viewport.scrollTop, y + FirstLine + 1.5 * this.rowHeight - this.height), y);
    const width = this.to - this.from;
    this.tell(model.describe(span));
    this.show(this.isSeen(span) ? this.from : model.left(span) - width / 2, width);
  }

  letGo() {
    this.chosen = undefined;
    this.tell([]);
    this.drawFocus();
  }

  stepAlong(by) {
    if (this.chosen === undefined) return this.stepAcross(0);
    const {spans} = this.model.row(this.chosen);
    this.choose(spans[spans.indexOf(this.chosen) + by]);
  }

  stepAcross(by) {
    const {model, chosen} = this;
    const lines = (chosen === undefined ? this.visibleLines() : this.lines).filter(line => line.rows.length > 0);
    const line = lines[chosen === undefined ? 0 : lines.indexOf(this.lines[model.row(chosen).number]) + by];
    if (line) this.choose(model.nearest(line.rows[0], chosen === undefined ? this.from : this.middleOf(chosen)));
  }

  stepThroughFinding() {
    const spans = [...new Set(this.finding?.marks.map(mark => mark.span))];
    if (!spans.includes(this.chosen)) this.showFinding(this.finding);
    this.choose(spans[(spans.indexOf(this.chosen) + 1) % spans.length]);
  }

  hover(event) {
    const {model} = this;
    const [pixel, y] = [event.offsetX, event.offsetY - FirstLine];
    const line = pixel > Gutter && y >= 0 ? this.lines[Math.floor((y + this.scroll) / this.rowHeight)] : undefined;
    const marked = this.finding?.marks.map(mark => mark.span).filter(span => model.row(span).number === line?.number) ?? [];
    const near = [...marked, ...line?.rows.map(row => model.nearest(row, this.place(pixel))) ?? []];
    const within = slack => near.find(span => this.pixel(model.left(span)) - slack < pixel && pixel < this.pixel(model.right(span)) + slack);
    const before = this.hovered;
    this.hovered = within(0) ?? within(4);
    this.tell(line?.memory ? model.describeMemory(line.memory, this.place(pixel)) : this.hovered === undefined ? [] : model.describe(this.hovered), event);
    if (this.hovered !== before) this.drawFocus();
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
      "Escape": () => this.letGo(),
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
      if (this.hovered === undefined) this.letGo();
      else this.choose(this.hovered);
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
      this.drawFocus();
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
