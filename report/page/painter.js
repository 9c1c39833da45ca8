// Draws what a viewer looks at. Its work is bounded by the pixels on the screen, not by the size of the run.

const RowHeight = 26;
const AxisHeight = 26;
const Gutter = 172;
const MostArrows = 1500;
// Light enough for dark text in either theme. Neighbours differ for the colour-blind too, and none is the
// red of a finding.
const Palette = ["#7db8f0", "#f5b85c", "#7fd0b0", "#d9a5e0", "#e6dc72", "#a9aef5", "#e0b49a", "#a5dcea"];
const OnPalette = "#11151b";
const Font = "11px system-ui, sans-serif";

function readColours() {
  const style = getComputedStyle(document.documentElement);
  const names = ["card", "band", "rule", "ink", "quiet", "focus", "fault", "on-fault", "fault-wash", "memory", "plain"];
  return Object.fromEntries(names.map(name => [name, style.getPropertyValue(`--${name}`).trim()]));
}

// Shape tells the sorts and the states apart, so that none rests on colour.
function paintBox(pen, colours, {x, y, width, height}, sort, state, fill) {
  pen.beginPath();
  if (sort === Sort.io || sort === Sort.control) {
    const point = Math.min(5, width / 2);
    const back = sort === Sort.control ? point : 0;
    for (const [dx, dy] of [[back, 0], [width - point, 0], [width, 0.5], [width - point, 1], [back, 1], [0, back ? 0.5 : 1]])
      pen.lineTo(x + dx, y + dy * height);
    pen.closePath();
  } else {
    pen.roundRect(x, y, width, height, sort === Sort.call ? height / 2 : 1.5);
  }
  pen.fillStyle = state === State.unstarted ? colours.card : fill;
  pen.fill();
  if (state === State.done) return;
  pen.save();
  pen.strokeStyle = colours.ink;
  pen.setLineDash(state === State.unstarted ? [4, 3] : []);
  pen.stroke();
  if (state === State.stuck) {
    pen.clip();
    pen.beginPath();
    for (let at = x - height; at < x + width; at += 7) {
      pen.moveTo(at, y + height);
      pen.lineTo(at + height, y);
    }
    pen.strokeStyle = `${OnPalette}40`;
    pen.stroke();
  }
  pen.restore();
}

function paintHead(pen, from, to, size) {
  const angle = Math.atan2(to.y - from.y, to.x - from.x);
  pen.beginPath();
  pen.moveTo(to.x, to.y);
  for (const side of [-0.42, 0.42]) pen.lineTo(to.x - size * Math.cos(angle + side), to.y - size * Math.sin(angle + side));
  pen.fill();
}

const overlap = (a, b) => Math.max(0, Math.min(a.x + a.width, b.x + b.width) - Math.max(a.x, b.x)) *
                          Math.max(0, Math.min(a.y + a.height, b.y + b.height) - Math.max(a.y, b.y));

class Painter {
  constructor(view) {
    this.view = view;
    this.model = view.model;
    this.pen = view.canvas.getContext("2d");
    this.colours = readColours();
  }

  paint() {
    const {pen, view, colours} = this;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = Font;
    pen.textBaseline = "middle";
    this.fill(colours.card, 0, 0, view.width, view.height);
    const lines = view.visibleLines();
    for (const line of lines) {
      if (line.isShaded) this.fill(colours.band, 0, view.top(line), view.width, RowHeight);
    }
    this.within(Gutter, 0, () => this.paintAxis());
    this.within(Gutter, AxisHeight, () => {
      for (const line of lines) {
        if (line.spans) this.paintSpans(line);
        else this.paintMemory(line);
      }
      if (view.withMessages) this.paintMessages();
      if (view.finding) this.paintFinding(view.finding);
      if (view.current !== undefined) this.outline(view.current, colours.focus);
    });
    this.within(0, AxisHeight, () => this.paintHeadings(lines));
    this.fill(colours.rule, Gutter - 1, 0, 1, view.height);
    this.fill(colours.rule, 0, AxisHeight - 1, view.width, 1);
  }

  within(x, y, paint) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(x, y, this.view.width, this.view.height);
    this.pen.clip();
    paint();
    this.pen.restore();
  }

  fill(colour, x, y, width, height) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(x, y, width, height);
  }

  write(text, colour, x, y, align = "left") {
    this.pen.fillStyle = colour;
    this.pen.textAlign = align;
    this.pen.fillText(text, x, y);
  }

  fits(text, width) { return text.length * 3 < width && this.pen.measureText(text).width <= width; }

  shortened(text, width) {
    if (this.fits(text, width)) return text;
    const tooLong = firstWhere(text.length, length => !this.fits(`${text.slice(0, length)}…`, width));
    return tooLong > 3 ? `${text.slice(0, tooLong - 1)}…` : "";
  }

  // Cut to just beyond the screen, since a span can be millions of pixels long.
  box(span) {
    const {view, model} = this;
    const clamp = x => Math.min(Math.max(view.pixel(x), Gutter - 40), view.width + 40);
    const [left, right] = [clamp(model.left(span)), clamp(model.right(span))];
    const inset = model.spans.sort[span] === Sort.kernel ? 3 : 5;
    const gap = right - left > 4 ? 1 : 0;
    return {x: left, y: view.top(model.row(span)) + inset, width: Math.max(right - left - gap, 1), height: RowHeight - 2 * inset};
  }

  paintHeadings(lines) {
    const {pen, view, colours} = this;
    for (const line of lines) {
      const y = view.top(line) + RowHeight / 2;
      const isFirst = line.isFirstOfRank || (line === lines[1] && !lines[0].isFirstOfRank);
      pen.font = `bold ${Font}`;
      const rank = `rank ${line.rank}`;
      const indent = Math.max(pen.measureText(rank).width + 14, 58);
      if (isFirst) this.write(rank, colours.ink, 8, y);
      pen.font = Font;
      const name = line.spans ? line.name : `memory ≤ ${bytesText(line.peak)}`;
      const room = Gutter - 8 - (isFirst ? indent : 8);
      this.write(this.shortened(name, room), colours.quiet, Gutter - 8, y, "right");
    }
  }

  // Labels stand at real columns, because the axis is not linear where it is stretched.
  paintAxis() {
    const {view, model, colours} = this;
    const endX = view.pixel(model.edges[model.end]);
    const [first, last] = [view.from, view.to].map(x => model.times[Math.min(model.columnAt(x), model.end)]);
    const rough = (last - first) * 70 / (Math.min(view.width, endX) - Gutter) || 1;
    const power = 10 ** Math.floor(Math.log10(Math.abs(rough)));
    const step = power * [1, 2, 5, 10].find(factor => factor * power >= Math.abs(rough));
    for (let count = Math.floor(first / step), free = -Infinity; model.hasTimes && count * step <= last + step; ++count) {
      const time = count * step;
      const column = firstWhere(model.times.length, i => model.times[i] >= time - step * 1e-9);
      if (column > model.end || (column === 0 && time < model.times[0])) continue;
      const x = view.pixel(model.edges[column] - Math.max(model.times[column] - time, 0));
      if (x < free || (model.ending && x > endX - 30)) continue;
      free = x + 50;
      this.fill(colours.rule, Math.round(x), AxisHeight - 8, 1, view.height);
      this.write(model.timeText(time), colours.quiet, x + 3, AxisHeight / 2);
    }
    if (model.ending) {
      for (let y = 0; y < view.height; y += 7) this.fill(colours.ink, Math.round(endX), y, 1, 4);
      const fitsRight = this.fits(model.ending, view.width - endX - 8);
      if (endX < view.width) this.write(model.ending, colours.ink, endX + (fitsRight ? 6 : -6), AxisHeight / 2, fitsRight ? "left" : "right");
    }
  }

  paintSpans(row) {
    const {pen, view, model} = this;
    for (let i = model.firstPast(row, view.from); i < row.spans.length && model.left(row.spans[i]) < view.to;) {
      const span = row.spans[i];
      const isAside = view.microbatch === undefined ? view.finding?.marks.length > 0 : model.spans.microbatch[span] !== view.microbatch;
      pen.globalAlpha = !isAside ? 1 : view.microbatch === undefined ? 0.62 : 0.16;
      const box = this.paintSpan(span);
      i = box.width > 1 ? i + 1 : Math.max(i + 1, model.firstPast(row, view.place(box.x + 1)));
    }
    pen.globalAlpha = 1;
  }

  paintSpan(span) {
    const {pen, model, colours} = this;
    const box = this.box(span);
    const [microbatch, sort, state] = ["microbatch", "sort", "state"].map(field => model.spans[field][span]);
    const isPlain = model.lastMicrobatch >= 0 || sort !== Sort.kernel;
    const fill = microbatch >= 0 ? Palette[microbatch % Palette.length] : isPlain ? colours.plain : Palette[0];
    if (box.width < 4) this.fill(fill, box.x, box.y, box.width, box.height);
    else paintBox(pen, colours, box, sort, state, fill);
    const [left, right] = [Math.max(box.x, Gutter), Math.min(box.x + box.width, this.view.width)];
    if (right - left < 9) return box;
    const name = model.name(span);
    const numbered = microbatch < 0 || name.endsWith(microbatch) ? name : `${name} · ${microbatch}`;
    const text = microbatch < 0 ? this.shortened(name, right - left - 6)
                                : [numbered, name.match(/\p{L}|$/u)[0] + microbatch, `${microbatch}`].find(choice => this.fits(choice, right - left - 2));
    const alpha = pen.globalAlpha;
    if (alpha > 0.5) pen.globalAlpha = 1;
    if (text) this.write(text, state === State.unstarted ? colours.ink : OnPalette, (left + right) / 2, box.y + box.height / 2 + 0.5, "center");
    pen.globalAlpha = alpha;
    return box;
  }

  // Each pixel shows the most that is held within it, so that no peak is lost.
  paintMemory(memory) {
    const {pen, view, model, colours} = this;
    const bottom = view.top(memory) + RowHeight - 2;
    const heightOf = bytes => (RowHeight - 5) * bytes / model.mostBytes;
    let next = firstWhere(memory.columns.length, i => model.edges[memory.columns[i]] >= view.from);
    pen.beginPath();
    pen.moveTo(Gutter, bottom);
    let x = Gutter;
    for (let before = -1; x <= Math.min(view.width, view.pixel(model.width) + 1); ++x) {
      let most = memory.bytes[Math.max(next - 1, 0)];
      for (const edge = view.place(x + 1); model.edges[memory.columns[next]] < edge; ++next) most = Math.max(most, memory.bytes[next]);
      if (most === before) continue;
      pen.lineTo(x, bottom - heightOf(Math.max(before, 0)));
      pen.lineTo(x, bottom - heightOf(most));
      before = most;
    }
    pen.lineTo(x, bottom - heightOf(memory.bytes[Math.max(next - 1, 0)]));
    pen.lineTo(x, bottom);
    pen.fillStyle = colours.memory;
    pen.fill();
    for (let at = Gutter; model.memoryLimit > 0 && at < view.width; at += 7) this.fill(colours.fault, at, bottom - heightOf(model.memoryLimit), 4, 1);
  }

  // From where the data is ready to where it has arrived.
  paintMessages() {
    const {pen, view, model, colours} = this;
    const arrows = [];
    for (let i = 0; i < model.sends.length; ++i) {
      const [send, receive] = [model.sends[i], model.receives[i]];
      if (model.right(receive) < view.from || model.left(send) > view.to) continue;
      const isCurrent = send === view.current || receive === view.current;
      if (!isCurrent && view.microbatch !== undefined && model.spans.microbatch[send] !== view.microbatch) continue;
      const [fromY, toY] = [view.top(model.row(send)), view.top(model.row(receive))];
      if (Math.max(fromY, toY) < 0 || Math.min(fromY, toY) > view.height) continue;
      if (isCurrent || arrows.length <= MostArrows) arrows.push({send, receive, fromY, toY, isCurrent});
    }
    const areTooMany = arrows.length > MostArrows;
    for (const {send, receive, fromY, toY, isCurrent} of arrows) {
      if (areTooMany && !isCurrent) continue;
      const [near, far] = fromY < toY ? [RowHeight - 5, 5] : [5, RowHeight - 5];
      const inset = span => Math.min(6, (view.pixel(model.right(span)) - view.pixel(model.left(span))) / 2);
      const from = {x: view.pixel(model.left(send)) + inset(send), y: fromY + near};
      const to = {x: view.pixel(model.right(receive)) - inset(receive), y: toY + far};
      pen.strokeStyle = pen.fillStyle = isCurrent ? colours.focus : colours.quiet;
      pen.lineWidth = isCurrent ? 2 : 1;
      pen.globalAlpha = isCurrent ? 1 : arrows.length > 150 || view.finding?.marks.length ? 0.4 : 0.8;
      pen.beginPath();
      pen.moveTo(from.x, from.y);
      pen.lineTo(to.x, to.y);
      pen.stroke();
      paintHead(pen, from, to, 6);
    }
    pen.globalAlpha = pen.lineWidth = 1;
    if (areTooMany) this.paintTag("zoom in to see the messages", {x: view.width - 90, y: AxisHeight + 14}, colours.quiet, []);
    const collective = model.spans.collective[view.current] ?? -1;
    for (const line of collective < 0 ? [] : view.visibleLines()) {
      const member = line.spans?.find(span => model.spans.collective[span] === collective);
      if (member !== undefined) this.outline(member, colours.focus);
    }
  }

  // Wide enough to be seen at any scale.
  frame(span) {
    const {x, y, width, height} = this.box(span);
    const margin = Math.max(1.5, (10 - width) / 2);
    return {x: x - margin, y: y - 1.5, width: width + 2 * margin, height: height + 3};
  }

  outline(span, colour) {
    const {pen} = this;
    const {x, y, width, height} = this.frame(span);
    pen.strokeStyle = colour;
    pen.lineWidth = 2;
    pen.beginPath();
    pen.roundRect(x, y, width, height, this.model.spans.sort[span] === Sort.call ? height / 2 : 3);
    pen.stroke();
    pen.lineWidth = 1;
  }

  paintFinding({marks, links}) {
    const isNear = ({y}) => y > -RowHeight && y < this.view.height;
    const shown = marks.filter(({span}) => isNear(this.frame(span)));
    const taken = shown.map(({span}) => this.frame(span));
    for (const {span} of shown) {
      this.paintSpan(span);
      this.outline(span, this.colours.fault);
    }
    const middles = links.map(link => this.paintLink(link));
    for (const {span, label} of shown) {
      if (label >= 0) this.paintBadge(label + 1, this.frame(span), taken);
    }
    links.forEach(({words}, i) => {
      if (isNear(middles[i])) this.paintTag(words, middles[i], this.colours.fault, taken);
    });
  }

  // Returns its middle. A link within a row arches away from the middle of the picture.
  paintLink(link) {
    const {pen, view, colours} = this;
    const [a, b] = [this.frame(link.from), this.frame(link.to)];
    const isLevel = this.model.row(link.from) === this.model.row(link.to);
    const lean = Math.sign(b.x + b.width / 2 - a.x - a.width / 2);
    const anchor = (box, side, isTop) => {
      const [left, right] = [Math.max(box.x, Gutter), Math.min(box.x + box.width, view.width)];
      const x = left < right ? (left + right) / 2 + side * (right - left) / 4 : box.x + box.width / 2;
      return {x, y: box.y + (isTop ? 0 : box.height)};
    };
    const goesUp = isLevel ? a.y - AxisHeight > 30 && (a.y < view.height / 2 || view.height - a.y < 50) : b.y < a.y;
    const [from, to] = [anchor(a, lean, goesUp), anchor(b, -lean, isLevel ? goesUp : !goesUp)];
    const bend = isLevel ? {x: 0, y: goesUp ? -38 : 38} : {x: goesUp ? -10 : 10, y: 0};
    const control = {x: (from.x + to.x) / 2 + bend.x, y: (from.y + to.y) / 2 + bend.y};
    pen.strokeStyle = pen.fillStyle = colours.fault;
    pen.lineWidth = 2;
    pen.beginPath();
    pen.moveTo(from.x, from.y);
    pen.quadraticCurveTo(control.x, control.y, to.x, to.y);
    pen.stroke();
    pen.lineWidth = 1;
    paintHead(pen, control, to, 11);
    const along = isLevel ? 0.5 : 0.3;
    const mix = axis => (1 - along) ** 2 * from[axis] + 2 * along * (1 - along) * control[axis] + along ** 2 * to[axis];
    return {x: mix("x"), y: mix("y")};
  }

  paintBadge(number, frame, taken) {
    const {pen, colours} = this;
    if (frame.x + frame.width < Gutter) return;
    const [x, y] = [Math.max(frame.x - 5, Gutter + 9), frame.y + frame.height / 2];
    pen.fillStyle = colours.fault;
    pen.beginPath();
    pen.arc(x, y, 8.5, 0, 2 * Math.PI);
    pen.fill();
    pen.font = `bold ${Font}`;
    this.write(number, colours["on-fault"], x, y + 0.5, "center");
    pen.font = Font;
    taken.push({x: x - 9, y: y - 9, width: 18, height: 18});
  }

  // As near to its point as it can be without hiding what is `taken`.
  paintTag(text, point, colour, taken) {
    const {pen, colours} = this;
    const [width, height] = [pen.measureText(text).width + 10, 16];
    const places = [[0, 0], [0.62, 0], [-0.62, 0], [0, -1], [0, 1], [0.62, -1], [-0.62, 1], [1.1, 0], [-1.1, 0]].map(
        ([dx, dy]) => ({x: point.x + (dx - 0.5) * width, y: point.y + (dy - 0.5) * height, width, height}));
    const screen = {x: Gutter, y: AxisHeight, width: this.view.width - Gutter, height: this.view.height - AxisHeight};
    const hidden = place => taken.reduce((sum, other) => sum + overlap(place, other), width * height - overlap(place, screen));
    const box = places.reduce((best, place) => hidden(place) < hidden(best) - 1 ? place : best);
    taken.push(box);
    pen.beginPath();
    pen.roundRect(box.x, box.y, width, height, 4);
    pen.fillStyle = colours.card;
    pen.strokeStyle = colour;
    pen.fill();
    pen.stroke();
    this.write(text, colour, box.x + width / 2, box.y + height / 2 + 0.5, "center");
  }
}
