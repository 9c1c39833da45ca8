// Draws what a viewer looks at. The shapes that it draws are bounded by the pixels on the screen, not by the size of the run.

const AxisHeight = 26;
const Gutter = 180;
const MostArrows = 1500;
// Light enough for dark text in either theme. Neighbours differ for the colour-blind too, and none is the
// red of a finding.
const Palette = ["#7db8f0", "#f5b85c", "#7fd0b0", "#d9a5e0", "#e6dc72", "#a9aef5", "#e0b49a", "#a5dcea"];
const OnPalette = "#11151b";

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

class Painter {
  constructor(view, canvas) {
    Object.assign(canvas, {width: view.width * devicePixelRatio, height: view.height * devicePixelRatio});
    Object.assign(this, {view, model: view.model, pen: canvas.getContext("2d"), colours: readColours()});
    Object.assign(this.pen, {font: Font, textBaseline: "middle"}).scale(devicePixelRatio, devicePixelRatio);
  }

  paintRun() {
    const {view, colours} = this;
    this.fill(colours.card, 0, 0, view.width, view.height);
    this.labels = new Labels({x: Gutter, y: AxisHeight, width: view.width - Gutter, height: view.height - AxisHeight});
    this.cast = view.finding ? castOf(view.finding) : new Map();
    const lines = view.visibleLines();
    for (const line of lines) {
      if (line.isShaded) this.fill(colours.band, 0, view.top(line), view.width, view.rowHeight);
    }
    this.within(Gutter, 0, () => this.paintAxis());
    this.within(Gutter, AxisHeight, () => {
      for (const line of lines) {
        for (const row of line.rows) this.paintSpans(row);
        if (line.memory) this.paintMemory(line);
      }
      if (view.withMessages) this.paintMessages();
      if (view.finding) this.paintFinding(view.finding);
      this.paintCaptions();
    });
    this.within(0, AxisHeight, () => this.paintHeadings(lines));
    this.fill(colours.rule, Gutter - 1, 0, 1, view.height);
    this.fill(colours.rule, 0, AxisHeight - 1, view.width, 1);
  }

  // The task that is pointed at or chosen, with its messages and the other members of its collective.
  paintFocus() {
    const {pen, view, model, colours} = this;
    const {current} = view;
    pen.drawImage(view.backdrop, 0, 0, view.width, view.height);
    if (current === undefined) return;
    const collective = model.spans.collective[current];
    const members = (collective < 0 ? [] : view.visibleLines()).flatMap(
        line => line.rows.flatMap(row => row.spans.filter(span => model.spans.collective[span] === collective)));
    this.within(Gutter, AxisHeight, () => {
      for (const span of [current, ...members]) this.outline(span, colours.focus);
      pen.lineWidth = 2;
      for (const message of model.messagesOf(current)) this.paintMessage(message, colours.focus);
    });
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

  // Cut to just beyond the screen, since a span can be millions of pixels long.
  box(span) {
    const {view, model} = this;
    const clamp = x => Math.min(Math.max(view.pixel(x), Gutter - 40), view.width + 40);
    const [left, right] = [clamp(model.left(span)), clamp(model.right(span))];
    const inset = Math.round(view.rowHeight * (model.spans.sort[span] === Sort.kernel ? 0.12 : 0.2));
    const gap = right - left > 4 ? 1 : 0;
    return {x: Math.round(left), y: view.top(model.row(span)) + inset, width: Math.max(Math.round(right) - Math.round(left) - gap, 1),
            height: view.rowHeight - 2 * inset};
  }

  // Where lines are thinner than text, only every few ranks are named.
  paintHeadings(lines) {
    const {pen, view, colours} = this;
    const every = [1, 2, 4].find(count => count * view.rowHeight >= 13);
    const named = lines.filter(line => view.top(line) >= AxisHeight - 4 && line.rank % every === 0);
    for (const line of named) {
      const y = view.top(line) + view.rowHeight / 2;
      const isFirst = line.isFirstOfRank || (line === named[0] && view.withLanes);
      pen.font = `bold ${Font}`;
      const rank = `rank ${line.rank}`;
      const room = Gutter - 16 - (isFirst ? pen.measureText(rank).width + 6 : 0);
      if (isFirst) this.write(rank, colours.ink, 8, y);
      pen.font = Font;
      const name = line.memory ? `memory, peak ${bytesText(line.memory.peak)}` : line.name;
      const isRepeated = !isFirst && name === view.lines[line.number - 1].name;
      if (!isRepeated && every === 1) this.write(shortened(name, room), colours.quiet, Gutter - 8, y, "right");
    }
  }

  // Labels stand at real columns, because the axis is not linear where it is stretched.
  paintAxis() {
    const {view, model, colours} = this;
    const endX = view.pixel(model.edges[model.end]);
    const [first, last] = [view.from, view.to].map(x => model.times[Math.min(model.columnAt(x), model.end)]);
    const rough = Math.max((last - first) * 70 / Math.max(Math.min(view.width, endX) - Gutter, 1), model.shortestTime);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find(factor => factor * power >= rough) ?? 10);
    const endingWidth = textWidth(model.ending);
    const endingX = endX + endingWidth + 8 <= view.width ? endX + 6 : endX - 6 - endingWidth;
    const hasEnding = model.ending && endX < view.width;
    for (let count = Math.floor(first / step), free = -Infinity; model.hasTimes && count * step <= last + step; ++count) {
      const time = count * step;
      const column = firstWhere(model.times.length, i => model.times[i] >= time - step * 1e-9);
      if (column > model.end || (column === 0 && time < model.times[0])) continue;
      const [x, text] = [view.pixel(model.placeOfTime(time, column)), model.timeText(time)];
      if (x < free || (hasEnding && x + textWidth(text) + 8 > Math.min(endX, endingX))) continue;
      free = x + Math.max(50, textWidth(text) + 12);
      this.fill(colours.rule, Math.round(x), AxisHeight - 8, 1, view.height);
      if (x + 3 + textWidth(text) <= view.width) this.write(text, colours.quiet, x + 3, AxisHeight / 2);
    }
    if (!hasEnding) return;
    for (let y = 0; y < view.height; y += 7) this.fill(colours.ink, Math.round(endX), y, 1, 4);
    this.write(model.ending, colours.ink, endingX, AxisHeight / 2);
  }

  // Spans that share a few pixels are drawn as one. The colour of just one of them would make false stripes.
  paintSpans(row) {
    const {pen, view, model} = this;
    const grain = 3;
    for (let i = model.firstPast(row, view.from); i < row.spans.length && model.left(row.spans[i]) < view.to;) {
      const [span, box] = [row.spans[i], this.box(row.spans[i])];
      pen.globalAlpha = view.isFilteredOut(span) ? 0.16 : view.microbatch === undefined && view.finding?.marks.length > 0 ? 0.72 : 1;
      const reach = view.place(box.x + grain);
      const group = [row.spans[i++]];
      while (model.right(row.spans[i]) <= reach && view.isFilteredOut(row.spans[i]) === view.isFilteredOut(span))
        group.push(row.spans[i++]);
      if (group.length === 1) this.paintSpan(span, box);
      if (group.length === 1 && !this.cast.has(span)) this.addCaption(span, this.roomIn(box));
      if (group.length > 1) this.fill(this.blendOf(group), box.x, box.y, Math.ceil(view.pixel(model.right(group.at(-1))) - box.x) || 1, box.height);
    }
    pen.globalAlpha = 1;
  }

  colourOf(span) { return Palette[this.model.series[span] % Palette.length] ?? this.colours.plain; }

  // Each counts for its width.
  blendOf(spans) {
    let [red, green, blue, total] = [0, 0, 0, 0];
    for (const span of spans) {
      const [colour, width] = [parseInt(this.colourOf(span).slice(1), 16), this.model.right(span) - this.model.left(span)];
      red += width * (colour >> 16);
      green += width * (colour >> 8 & 255);
      blue += width * (colour & 255);
      total += width;
    }
    return `rgb(${red / total | 0} ${green / total | 0} ${blue / total | 0})`;
  }

  paintSpan(span, box = this.box(span)) {
    const {spans} = this.model;
    if (box.width < 6) this.fill(this.colourOf(span), box.x, box.y, box.width, box.height);
    else paintBox(this.pen, this.colours, box, spans.sort[span], spans.state[span], this.colourOf(span));
  }

  // What is on the screen of a span's box, less its margins.
  roomIn({x, y, width, height}) {
    const [left, right] = [Math.max(x, Gutter) + 2, Math.min(x + width, this.view.width) - 2];
    return {x: left, y, width: right - left, height};
  }

  addCaption(span, room) {
    const text = room.width < 5 || room.height < 10 ? "" : captionOf(this.model, span, room.width);
    if (text) this.labels.addCaption({text, span, alpha: this.pen.globalAlpha}, room, this.cast.has(span));
  }

  // Where a finding has arrows, a rim in the span's own colour keeps them from striking a caption out.
  paintCaptions() {
    const {pen, model, colours} = this;
    const hasRims = this.view.finding?.links.length > 0;
    Object.assign(pen, {lineWidth: 3, lineJoin: "round", textAlign: "center"});
    for (const {text, span, alpha, box} of this.labels.placedCaptions()) {
      const [x, y] = [box.x + box.width / 2, box.y + box.height / 2 + 0.5];
      const isHollow = model.spans.state[span] === State.unstarted;
      if (hasRims) {
        pen.globalAlpha = 1;
        pen.strokeStyle = `color-mix(in srgb, ${this.colourOf(span)} ${isHollow ? 0 : 100 * alpha}%, ${colours.card})`;
        pen.strokeText(text, x, y);
      }
      pen.globalAlpha = alpha > 0.5 ? 1 : alpha;
      this.write(text, isHollow ? colours.ink : OnPalette, x, y, "center");
    }
  }

  // Each pixel shows the most that is held within it, so that no peak is lost.
  paintMemory(line) {
    const {pen, view, model, colours} = this;
    const {memory} = line;
    const bottom = view.top(line) + view.rowHeight - 1;
    const heightOf = bytes => (view.rowHeight - 3) * bytes / model.mostBytes;
    let next = firstWhere(memory.columns.length, i => model.edges[memory.columns[i]] >= view.from);
    pen.beginPath();
    let x = Math.max(Gutter, Math.floor(view.pixel(0)));
    pen.moveTo(x, bottom);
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
    Object.assign(pen, {fillStyle: colours.memory, strokeStyle: colours.quiet, lineWidth: 0.6});
    pen.fill();
    pen.stroke();
    pen.lineWidth = 1;
    for (let at = Gutter; model.memoryLimit > 0 && at < view.width; at += 7) this.fill(colours.fault, at, bottom - heightOf(model.memoryLimit), 4, 1);
  }

  paintMessages() {
    const {pen, view, model, colours} = this;
    const isShown = ({send, receive}) => {
      if (model.right(receive) < view.from || model.left(send) > view.to) return false;
      const tops = [view.top(model.row(send)), view.top(model.row(receive))];
      return !view.isFilteredOut(send) && Math.max(...tops) >= 0 && Math.min(...tops) <= view.height;
    };
    const shown = model.messages.filter(isShown);
    if (shown.length > MostArrows) return this.paintTag("zoom in to see the messages", [{x: view.width - 90, y: AxisHeight + 14}], colours.quiet);
    const links = view.finding?.links ?? [];
    pen.globalAlpha = shown.length > 150 || links.length > 0 ? 0.4 : 0.8;
    for (const message of shown) {
      if (!links.some(({from, to}) => from === message.send && to === message.receive)) this.paintMessage(message, colours.quiet);
    }
    pen.globalAlpha = 1;
  }

  // From where the data is ready to where it has arrived.
  paintMessage({send, receive}, colour) {
    const {pen, view, model} = this;
    const [fromY, toY] = [view.top(model.row(send)), view.top(model.row(receive))];
    const [near, far] = (fromY < toY ? [0.8, 0.2] : [0.2, 0.8]).map(part => part * view.rowHeight);
    const inset = span => Math.min(6, (view.pixel(model.right(span)) - view.pixel(model.left(span))) / 2);
    const from = {x: view.pixel(model.left(send)) + inset(send), y: fromY + near};
    const to = {x: view.pixel(model.right(receive)) - inset(receive), y: toY + far};
    pen.strokeStyle = pen.fillStyle = colour;
    pen.beginPath();
    pen.moveTo(from.x, from.y);
    pen.lineTo(to.x, to.y);
    pen.stroke();
    paintHead(pen, from, to, 6);
  }

  // Wide enough to be seen at any scale.
  frame(span) {
    const {x, y, width, height} = this.box(span);
    const margin = Math.max(1.5, (10 - width) / 2);
    return {x: x - margin, y: y - 1.5, width: width + 2 * margin, height: height + 3};
  }

  outline(span, colour, thickness = 2) {
    const {pen} = this;
    const {x, y, width, height} = this.frame(span);
    pen.strokeStyle = colour;
    pen.lineWidth = thickness;
    pen.beginPath();
    pen.roundRect(x, y, width, height, this.model.spans.sort[span] === Sort.call ? height / 2 : 3);
    pen.stroke();
    pen.lineWidth = 1;
  }

  // A long cycle repeats itself, so only its first links get words. Thin lines have room only for outlines.
  paintFinding({marks, links}) {
    const {view, colours, labels} = this;
    const mostWords = 4;
    const isRoomy = view.rowHeight >= 17;
    const isNear = ({x, y, width = 0}) => y > 0 && y < view.height && x + width > Gutter && x < view.width;
    const spans = [...this.cast.keys()].filter(span => isNear(this.frame(span)));
    const marked = new Set(marks.map(mark => mark.span));
    for (const span of spans) {
      this.paintSpan(span);
      labels.reserved.push(this.frame(span));
    }
    for (const span of spans.filter(own => marked.has(own))) this.outline(span, colours.fault, isRoomy ? 2 : 1);
    if (!isRoomy) return;
    const paths = links.map(link => ({points: this.paintLink(link, links).filter(isNear), words: link.words}));
    for (const span of spans.filter(own => !this.nameWithin(own))) this.nameBeside(span);
    for (const {points, words} of paths.filter(path => path.points.length > 0).slice(0, mostWords)) this.paintTag(words, points, colours.fault);
  }

  // Returns whether the span has room for its badges and its whole name.
  nameWithin(span) {
    const numbers = this.cast.get(span);
    const room = this.roomIn(this.box(span));
    const rest = {...room, x: room.x + BadgeSize * numbers.length, width: room.width - BadgeSize * numbers.length};
    const badges = numbers.map((_, i) => ({x: room.x - 2 + BadgeSize * i, y: room.y + (room.height - BadgeSize) / 2, width: BadgeSize, height: BadgeSize}));
    const isCovered = badges.some(badge => this.labels.tags.some(tag => overlap(badge, tag) > 0));
    if (isCovered || !fits(shortened(this.model.name(span), LongestName), rest.width)) return false;
    badges.forEach((badge, i) => this.paintBadge(numbers[i], badge));
    this.labels.tags.push(...badges);
    this.addCaption(span, rest);
    return true;
  }

  nameBeside(span) {
    const {x, y, width, height} = this.frame(span);
    const sides = half => [x - half - 1, x + width + half + 1].map(middle => ({x: middle, y: y + height / 2}));
    for (const number of this.cast.get(span)) {
      const box = this.labels.placeTag(sides(BadgeSize / 2), BadgeSize, BadgeSize);
      if (box) this.paintBadge(number, box);
    }
    const name = shortened(this.model.name(span), LongestName);
    this.paintTag(name, sides(textWidth(name) / 2 + 6).reverse(), this.colours.ink);
  }

  // Returns points along it, the best for its words first.
  // A link within a row arches away from the middle of the picture, and around one that goes the other way.
  paintLink(link, links) {
    const {pen, view, colours} = this;
    const [a, b] = [this.frame(link.from), this.frame(link.to)];
    const isLevel = this.model.row(link.from) === this.model.row(link.to);
    const isOuter = isLevel && b.x < a.x && links.some(({from, to}) => from === link.to && to === link.from);
    const lean = Math.sign(b.x + b.width / 2 - a.x - a.width / 2) * (isOuter ? -1 : 1);
    const anchor = (box, side, isTop) => {
      const [left, right] = [Math.max(box.x, Gutter), Math.min(box.x + box.width, view.width)];
      const x = left < right ? (left + right) / 2 + side * (right - left) / 4 : box.x + box.width / 2;
      return {x, y: box.y + (isTop ? 0 : box.height)};
    };
    const goesUp = isLevel ? a.y - AxisHeight > 30 && (a.y < view.height / 2 || view.height - a.y < 50) : b.y < a.y;
    const [from, to] = [anchor(a, lean, goesUp), anchor(b, -lean, isLevel ? goesUp : !goesUp)];
    const bend = isLevel ? {x: 0, y: (goesUp ? -1 : 1) * (isOuter ? 80 : 38)} : {x: goesUp ? -10 : 10, y: 0};
    const control = {x: (from.x + to.x) / 2 + bend.x, y: (from.y + to.y) / 2 + bend.y};
    pen.strokeStyle = pen.fillStyle = colours.fault;
    pen.lineWidth = 2;
    pen.beginPath();
    pen.moveTo(from.x, from.y);
    pen.quadraticCurveTo(control.x, control.y, to.x, to.y);
    pen.stroke();
    pen.lineWidth = 1;
    paintHead(pen, control, to, 11);
    const mix = (along, axis) => (1 - along) ** 2 * from[axis] + 2 * along * (1 - along) * control[axis] + along ** 2 * to[axis];
    return [isLevel ? 0.5 : 0.3, 0.4, 0.2, 0.6, 0.5, 0.7, 0.1, 0.8].map(along => ({x: mix(along, "x"), y: mix(along, "y")}));
  }

  paintBadge(number, box) {
    const {pen, colours} = this;
    const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
    pen.fillStyle = colours.fault;
    pen.beginPath();
    pen.arc(x, y, 8.5, 0, 2 * Math.PI);
    pen.fill();
    pen.font = `bold ${Font}`;
    this.write(number, colours["on-fault"], x, y + 0.5, "center");
    pen.font = Font;
  }

  paintTag(text, points, colour) {
    const {pen, colours} = this;
    const box = this.labels.placeTag(points, textWidth(text) + 10, TagHeight);
    if (!box) return;
    pen.beginPath();
    pen.roundRect(box.x, box.y, box.width, box.height, 4);
    pen.fillStyle = colours.card;
    pen.strokeStyle = colour;
    pen.fill();
    pen.stroke();
    this.write(text, colour, box.x + box.width / 2, box.y + box.height / 2 + 0.5, "center");
  }
}
