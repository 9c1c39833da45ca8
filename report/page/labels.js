// The words on the timeline, and where they go so that none covers another.

const Font = "11px system-ui, sans-serif";
const BadgeSize = 18;
const TagHeight = 16;
const LongestName = 220;
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), {font: Font});

const textWidth = text => ruler.measureText(text).width;
const fits = (text, width) => text.length * 2 < width && textWidth(text) <= width;
const overlap = (a, b) => Math.max(0, Math.min(a.x + a.width, b.x + b.width) - Math.max(a.x, b.x)) *
                          Math.max(0, Math.min(a.y + a.height, b.y + b.height) - Math.max(a.y, b.y));

// Empty if too little would be left to read.
function shortened(text, width) {
  if (fits(text, width)) return text;
  const tooLong = firstWhere(text.length, length => !fits(`${text.slice(0, length)}…`, width));
  return tooLong > 3 ? `${text.slice(0, tooLong - 1)}…` : "";
}

function numberedName(model, span) {
  const [name, microbatch] = [model.name(span), model.spans.microbatch[span]];
  // "0F1" has its number already, but "forward of stage 1" has another.
  return microbatch < 0 || new RegExp(`[A-Za-z]${microbatch}$`).test(name) ? name : `${name} · ${microbatch}`;
}

// As much as fits. A name is cut off, but never abbreviated, since "m0" would read as a name of its own.
function captionOf(model, span, width) {
  const [name, microbatch] = [model.name(span), model.spans.microbatch[span]];
  if (fits(numberedName(model, span), width)) return numberedName(model, span);
  if (microbatch >= 0 && name.length === 1 && fits(name + microbatch, width)) return name + microbatch;
  return shortened(name, width) || (microbatch >= 0 && fits(`${microbatch}`, width + 2) ? `${microbatch}` : "");
}

// The spans that a finding marks or joins, each with the numbers of its source lines.
function castOf({marks, links}) {
  const cast = new Map([...marks.map(mark => mark.span), ...links.flatMap(link => [link.from, link.to])].map(span => [span, []]));
  for (const {span, label} of marks) {
    if (label >= 0 && !cast.get(span).includes(label + 1)) cast.get(span).push(label + 1);
  }
  return cast;
}

// A caption lies within its span. A tag or a badge has a ground of its own, which hides what is under it.
class Labels {
  constructor(screen) {
    Object.assign(this, {screen, captions: [], tags: [], reserved: []});
  }

  // `room` is the part of the span that it may use. Earlier ones win.
  addCaption(caption, room, isFirst = false) {
    const width = textWidth(caption.text);
    const box = {x: room.x + (room.width - width) / 2, y: room.y + room.height / 2 - 6, width, height: 12};
    this.captions[isFirst ? "unshift" : "push"]({...caption, room, box});
  }

  // The box near one of the points that hides the fewest captions, or undefined if each would hide a tag or
  // something reserved.
  placeTag(points, width, height) {
    const shifts = [0, 1, -1, 2, -2].flatMap(dy => [0, 0.62, -0.62, 1.1, -1.1].map(dx => [dx, dy]));
    const isFree = box => overlap(box, this.screen) > width * height - 1 &&
                          [this.tags, this.reserved].every(others => others.every(other => overlap(box, other) === 0));
    let best;
    points.forEach((point, preference) => {
      const near = this.captions.filter(({box}) => Math.abs(box.y - point.y) < 4 * height);
      for (const [dx, dy] of shifts) {
        const box = {x: point.x + (dx - 0.5) * width, y: point.y + (dy - 0.5) * height, width, height};
        const cost = 6 * near.filter(caption => overlap(box, caption.box) > 0).length + 2 * Math.abs(dx) + 3 * Math.abs(dy) + preference / 4;
        if (cost < (best?.cost ?? Infinity) && isFree(box)) best = {box, cost};
      }
    });
    if (best) this.tags.push(best.box);
    return best?.box;
  }

  // Each at the middle of its room, or else at an end of it, or else nowhere.
  placedCaptions() {
    const byLine = new Map();
    return this.captions.flatMap(caption => {
      const {room, box: middle} = caption;
      const line = byLine.get(middle.y) ?? byLine.set(middle.y, []).get(middle.y);
      const box = [middle.x, room.x, room.x + room.width - middle.width].map(x => ({...middle, x})).find(
          place => [this.tags, line].every(others => others.every(other => overlap(place, other) === 0)));
      if (box) line.push(box);
      return box ? [{...caption, box}] : [];
    });
  }
}
