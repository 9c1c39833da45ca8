// What the timeline holds, indexed for drawing. It knows nothing of the screen.

const Sort = {kernel: 0, call: 1, io: 2, control: 3};
const State = {done: 0, stuck: 1, unstarted: 2};

// The first position below `count` at which `holds`, which once true stays true, is true.
function firstWhere(count, holds) {
  let low = 0;
  for (let high = count; low < high;) {
    const middle = (low + high) >>> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

function bytesText(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

class TimelineIndex {
  constructor(timeline) {
    Object.assign(this, timeline);
    this.messages = this.sends.map((send, i) => ({send, receive: this.receives[i]}));
    this.end = this.times.length - 1;
    this.lastMicrobatch = this.spans.microbatch.reduce((a, b) => Math.max(a, b), -1);
    for (const row of this.rows) row.spans = [];
    this.spans.row.forEach((row, span) => this.rows[row].spans.push(span));
    for (const row of this.rows) row.spans.sort((a, b) => this.spans.from[a] - this.spans.from[b]);
    for (const memory of this.memory) memory.peak = memory.bytes.reduce((a, b) => Math.max(a, b), 0);
    this.mostBytes = this.memory.reduce((most, memory) => Math.max(most, memory.peak), this.memoryLimit);
    this.placeColumns();
    this.sortIntoSeries();
  }

  // What colour tells apart: micro-batches, or in a job that has none, the names of kernels.
  sortIntoSeries() {
    const {microbatch, name, sort, strings} = this.spans;
    const names = new Map();
    const numberOf = key => names.get(key) ?? names.set(key, names.size).get(key);
    this.series = this.lastMicrobatch >= 0 ? microbatch : name.map((key, span) => sort[span] === Sort.kernel ? numberOf(key) : -1);
    this.seriesNames = this.lastMicrobatch >= 0 ? Array.from({length: this.lastMicrobatch + 1}, (_, number) => String(number))
                                                : Array.from(names.keys(), key => strings[key]);
  }

  // For each rank, the rows that stand for it in an overview: those with kernels, if it has any.
  mainRows() {
    const ranks = new Map();
    for (const row of this.rows) (ranks.get(row.rank) ?? ranks.set(row.rank, []).get(row.rank)).push(row);
    return Array.from(ranks.values(), rows => {
      const working = rows.filter(row => row.spans.some(span => this.spans.sort[span] === Sort.kernel));
      return working.length > 0 ? working : rows;
    });
  }

  // A column is as wide as its time. Those that take none share a part of the whole, so that their work shows.
  placeColumns() {
    const {times, spans, end} = this;
    const lengths = spans.from.map((from, span) => spans.state[span] === State.done ? times[spans.to[span]] - times[from] : 0);
    const positive = Float64Array.from(lengths.filter(length => length > 0)).sort();
    const usual = positive[positive.length >> 1] ?? 1;
    const instants = times.filter((time, column) => time === times[column + 1]).length;
    const isSmall = end <= 24;
    const tick = isSmall ? usual : Math.min(usual, Math.max(0.25 * (times[end] - times[0]), usual) / instants);
    this.isStretched = instants > 0;
    this.shortestTime = times.reduce((least, time, column) => Math.min(least, times[column + 1] - time || least), usual);
    const last = spans.to.reduce((a, b) => Math.max(a, b), end);
    this.edges = new Float64Array(last + 1);
    for (let column = 1; column <= end; ++column)
      this.edges[column] = this.edges[column - 1] + (times[column] - times[column - 1] || tick);
    const slot = Math.min(Math.max(this.edges[end] / (last - end), usual), 3 * usual);
    for (let column = end + 1; column <= last; ++column) this.edges[column] = this.edges[column - 1] + slot;
    this.plainEdges = this.edges;
    this.usual = usual;
    this.narrowest = Math.min(positive[0] ?? tick, tick);
  }

  // Starts from the plain axis, and moves edges to the right until each of these spans is at least so wide.
  widen(widths) {
    const {plainEdges, spans} = this;
    const needs = [...widths].sort(([a], [b]) => spans.to[a] - spans.to[b]);
    const edges = this.edges = plainEdges.slice();
    for (let column = spans.to[needs[0]?.[0]], next = 0, shift = 0; column < edges.length; ++column) {
      for (; next < needs.length && spans.to[needs[next][0]] === column; ++next)
        shift = Math.max(shift, this.left(needs[next][0]) + needs[next][1] - plainEdges[column]);
      edges[column] += shift;
    }
  }

  // `column` is the first that begins at this time or later.
  placeOfTime(time, column) {
    const {times, edges} = this;
    if (times[column] <= time || column === 0) return edges[column];
    return edges[column] - (edges[column] - edges[column - 1]) * (times[column] - time) / (times[column] - times[column - 1]);
  }

  get width() { return this.edges.at(-1) || 1; }
  left(span) { return this.edges[this.spans.from[span]]; }
  right(span) { return this.edges[this.spans.to[span]]; }
  name(span) { return this.spans.strings[this.spans.name[span]]; }
  row(span) { return this.rows[this.spans.row[span]]; }
  messagesOf(span) { return this.messages.filter(({send, receive}) => send === span || receive === span); }
  columnAt(x) { return Math.max(firstWhere(this.edges.length, column => this.edges[column] > x) - 1, 0); }
  // The position in a row of the first span that reaches past `x`.
  firstPast(row, x) { return firstWhere(row.spans.length, i => this.right(row.spans[i]) > x); }

  nearest(row, x) {
    const next = this.firstPast(row, x);
    const [before, after] = [row.spans[next - 1], row.spans[next]];
    if (before === undefined || after === undefined) return before ?? after;
    return x - this.right(before) < this.left(after) - x ? before : after;
  }

  timeText(time) {
    if (this.unit !== "s" || time === 0) return String(Number(time.toPrecision(7)));
    const [factor, unit] = time >= 1 ? [1, "s"] : time >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
    return `${Number((time * factor).toPrecision(6))} ${unit}`;
  }

  describeMemory(memory, x) {
    const next = firstWhere(memory.columns.length, i => this.edges[memory.columns[i]] > x);
    return [`rank ${memory.rank} holds ${bytesText(memory.bytes[Math.max(next - 1, 0)])}`, `its peak is ${bytesText(memory.peak)}`];
  }

  // Lines of text, the first of which is a heading.
  describe(span) {
    const {spans, times} = this;
    const text = field => spans.strings[spans[field][span]];
    const mention = other => `rank ${this.row(other).rank}'s ${this.name(other)}`;
    const where = [`rank ${this.row(span).rank}`, this.row(span).name];
    if (spans.step[span] >= 0) where.push(`step ${spans.step[span]}`);
    if (spans.microbatch[span] >= 0) where.push(`micro-batch ${spans.microbatch[span]}`);
    const lines = [this.name(span), where.join(", ")];
    const [from, to, state] = [times[spans.from[span]], times[spans.to[span]], spans.state[span]];
    if (state === State.unstarted) lines.push("never starts");
    if (state === State.stuck) lines.push(this.hasTimes ? `starts at ${this.timeText(from)} and never finishes` : "never finishes");
    if (state === State.done && this.hasTimes)
      lines.push(from === to ? `at ${this.timeText(from)}` : `from ${this.timeText(from)} to ${this.timeText(to)}`);
    const partners = this.messagesOf(span).map(({send, receive}) => send === span ? `sends to ${mention(receive)}` : `receives from ${mention(send)}`);
    lines.push(...partners.slice(0, 4));
    if (partners.length > 4) lines.push(`and ${partners.length - 4} more`);
    if (text("file")) lines.push(text("file") + (spans.line[span] > 0 ? `:${spans.line[span]}:${spans.column[span]}` : ""));
    if (text("code")) lines.push(text("code").trim());
    return lines;
  }
}
