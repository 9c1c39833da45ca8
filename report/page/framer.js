// Chooses the stretch of the run that shows a finding, and widens spans there until their names fit.

const leastOf = numbers => numbers.reduce((a, b) => Math.min(a, b), Infinity);

class Framer {
  constructor(view, cast) {
    Object.assign(this, {view, cast, model: view.model, pixels: view.width - Gutter - 2 * Margin});
  }

  // Returns where the stretch begins, and its width. It names as much as the screen has room for: all that is
  // in sight, or the finding's spans and those next to them, or just the finding's.
  frame() {
    const {model, view, pixels} = this;
    model.widen([]);
    const [from, to] = this.extent(0);
    const plainWidth = Math.min(Math.max(1.4 * (to - from), 16 * model.usual), model.width);
    const rows = view.visibleLines().flatMap(line => line.rows);
    const own = [...this.cast.keys()].filter(span => rows.includes(model.row(span)));
    const beside = own.flatMap(span => {
      const position = model.firstPast(model.row(span), model.left(span));
      return model.row(span).spans.slice(Math.max(position - 1, 0), position + 2);
    });
    // Times in seconds are worth seeing in their true proportions.
    const crowds = model.unit === "s" ? [own] : [this.spansIn(rows, from - plainWidth, to + plainWidth), beside, own];
    for (const spans of view.rowHeight === RowHeight ? crowds.filter(Boolean) : []) {
      for (const width of [1, 1.25, 1.6, 2, ...(spans === own ? [3, 5] : [])].map(factor => factor * plainWidth)) {
        model.widen(spans.map(span => [span, this.pixelsFor(span) * width / pixels]));
        const [left, right] = this.extent(width / pixels);
        if (right - left <= 0.85 * width || model.width <= width) return [(left + right - width) / 2, width];
      }
    }
    model.widen([]);
    return [(from + to - plainWidth) / 2, plainWidth];
  }

  pixelsFor(span) {
    return Math.min(textWidth(numberedName(this.model, span)), LongestName) + BadgeSize * (this.cast.get(span)?.length ?? 0) + 10;
  }

  // Of a long span, such as a call that has waited from the start, only the end need show.
  extent(unitsInAPixel) {
    const {model} = this;
    const spans = [...this.cast.keys()];
    const shown = span => Math.max(12 * model.usual, this.pixelsFor(span) * unitsInAPixel);
    return [leastOf(spans.map(span => Math.max(model.left(span), model.right(span) - shown(span)))), -leastOf(spans.map(span => -model.right(span)))];
  }

  // Undefined if they are more than any screen could name.
  spansIn(rows, from, to) {
    const {model} = this;
    const most = 2000;
    const ranges = rows.map(row => [row, model.firstPast(row, from), model.firstPast(row, to) + 1]);
    if (ranges.reduce((count, [, first, end]) => count + end - first, 0) > most) return undefined;
    return ranges.flatMap(([row, first, end]) => row.spans.slice(first, end));
  }
}
