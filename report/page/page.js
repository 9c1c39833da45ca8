// Fills the page from its data. Strings from the data only ever become text nodes, never markup.

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const model = new TimelineIndex(data.timeline);
const FewRanks = 8;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children) made.append(child);
  return made;
}

// Findings put names between backticks.
function prose(text) {
  const parts = text.split("`");
  return parts.length % 2 === 0 ? [text] : parts.map((part, i) => i % 2 ? element("code", "", part) : part);
}

function tell(lines, pointer) {
  if (!pointer) return byId("details").replaceChildren(...lines.map((line, i) => i === 0 ? element("b", "", line) : ` · ${line}`));
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...lines.map(line => element("div", "", line)));
  tooltip.hidden = lines.length === 0;
  tooltip.style.left = "0";
  const {offsetWidth, offsetHeight} = tooltip;
  const isLow = pointer.clientY + offsetHeight + 20 > innerHeight;
  tooltip.style.left = `${Math.max(Math.min(pointer.clientX + 14, innerWidth - offsetWidth - 20), 0)}px`;
  tooltip.style.top = `${pointer.clientY + (isLow ? -offsetHeight - 12 : 18)}px`;
}

// In the finding's order, in which they read as one sentence.
function labelsOf(finding) {
  const mostLabels = 40;
  return finding.labels.slice(0, mostLabels).flatMap((label, i, labels) => {
    const hasCode = label.before || label.at || label.after;
    const line = element("span", "line", hasCode ? label.line : `line ${label.line}`);
    const code = element("code", "", line, label.before.trimStart(), element("mark", "", label.at), label.after);
    const button = element("button", "label", label.line === 0 ? "" : code,
                           element("div", "", element("span", "badge", i + 1), ...prose(label.text)));
    const mark = finding.marks.find(own => own.label === i);
    button.disabled = !mark;
    button.onclick = () => {
      viewer.showFinding(finding);
      viewer.choose(mark.span);
    };
    return label.file === labels[i - 1]?.file ? [button] : [element("p", "file quiet", label.file), button];
  });
}

function cardOf(finding) {
  const remark = (title, text) => element("p", "", element("b", "", `${title}: `), ...prose(text));
  const reasons = element("ul");
  for (const reason of finding.reasons) reasons.append(element("li", "", ...prose(reason)));
  const card = element("details", finding.severity,
                       element("summary", "", element("span", "kind", `${finding.severity}[${finding.kind}]`), ...prose(finding.message)),
                       ...labelsOf(finding), reasons, ...finding.notes.map(note => remark("note", note)));
  if (finding.help) card.append(remark("help", finding.help));
  if (finding.marks.length === 0) card.append(element("p", "quiet", "It has no place in the run that is drawn."));
  card.name = "finding";
  card.open = finding === data.findings[0];
  card.ontoggle = () => {
    if (card.open !== (viewer.finding === finding)) viewer.showFinding(card.open ? finding : undefined);
  };
  return card;
}

function fillFindings() {
  const more = data.findingCount - data.findings.length;
  byId("findings").append(...data.findings.map(cardOf));
  if (more > 0) byId("findings").append(element("p", "", `${more} more are not shown; --json has them all.`));
  byId("findings").hidden = data.findings.length === 0;
  byId("show-finding").hidden = !data.findings.some(finding => finding.marks.length > 0);
}

// The ranks that an ownership finding blames for this feed or fetch.
function culpritsOf({role, name}) {
  const isAbout = ({kind, message}) => kind === "ownership" && message.includes(role) && message.includes(`\`${name}\``);
  return data.findings.filter(isAbout).flatMap(finding => finding.culprits);
}

// A column for each rank if they are few, and otherwise a list. What is at fault comes first.
function fillPorts() {
  const ranks = model.ranks <= FewRanks ? Array.from({length: model.ranks}, (_, rank) => rank) : undefined;
  const cell = (content, isFault) => isFault ? element("td", "fault", "✕ ", content) : element("td", "", content);
  const holding = ({parts, culprits}, rank) =>
      cell(parts.find(part => part.ranks.includes(rank))?.type ?? (culprits.includes(rank) ? "missing" : "–"), culprits.includes(rank));
  const holders = port => ranks?.map(rank => holding(port, rank)) ??
                          [cell(port.parts.map(part => `${part.text}: ${part.type}`).join("; "), port.culprits.length > 0)];
  const headings = ["role", "name", ...ranks?.map(rank => `rank ${rank}`) ?? ["held by"]];
  const ports = model.ports.map(port => ({...port, culprits: culpritsOf(port)})).sort((a, b) => b.culprits.length - a.culprits.length);
  const rows = ports.map(port => element("tr", "", cell(port.role), cell(element("code", "", port.name)), ...holders(port)));
  const table = element("div", "table", element("table", "",
      element("thead", "", element("tr", "", ...headings.map(text => element("th", "", text)))), element("tbody", "", ...rows)));
  table.tabIndex = 0;
  byId("ports").append(table);
  if (model.portCount > rows.length) byId("ports").append(element("p", "quiet", `${model.portCount - rows.length} more are not shown.`));
  byId("ports").hidden = rows.length === 0;
}

function fillLegend() {
  const colours = readColours();
  const key = (text, sort, state) => {
    const canvas = Object.assign(element("canvas"), {width: 52, height: 36});
    const pen = canvas.getContext("2d");
    pen.scale(2, 2);
    paintBox(pen, colours, {x: 1, y: 2, width: 24, height: 14}, sort, state, colours.plain);
    return element("span", "", canvas, text);
  };
  const keys = [];
  ["kernel", "call", "feed or fetch", "control"].forEach((text, sort) => {
    if (model.spans.sort.includes(sort)) keys.push(key(text, sort, State.done));
  });
  if (model.spans.state.includes(State.stuck)) keys.push(key("never finishes", Sort.call, State.stuck));
  if (model.spans.state.includes(State.unstarted)) keys.push(key("never starts", Sort.call, State.unstarted));
  const swatches = model.seriesNames.slice(0, Palette.length).map((name, number) => {
    const swatch = element("span", "series", name);
    swatch.style.background = Palette[number];
    return swatch;
  });
  const more = model.seriesNames.length > Palette.length ? " and so on" : "";
  if (swatches.length > 1) keys.push(element("span", "", model.lastMicrobatch >= 0 ? "micro-batch " : "by name ", ...swatches, more));
  if (model.memoryLimit > 0) keys.push(element("span", "", `┄ memory limit, ${bytesText(model.memoryLimit)}`));
  byId("legend").replaceChildren(...keys);
}

function setTheme(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  fillLegend();
  viewer.draw();
}

function connectTools() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  setTheme(prefersDark.matches);
  prefersDark.onchange = () => setTheme(prefersDark.matches);
  byId("theme").onclick = () => setTheme(!document.documentElement.classList.contains("dark"));
  byId("zoom-in").onclick = () => viewer.zoom(2);
  byId("zoom-out").onclick = () => viewer.zoom(0.5);
  byId("show-all").onclick = () => viewer.showAll();
  byId("show-finding").onclick = () => viewer.showFinding(viewer.finding ?? data.findings[0]);
  const connect = (id, isOfUse, setting) => {
    Object.assign(byId(id), {checked: viewer[setting]}).parentElement.hidden = !isOfUse;
    byId(id).oninput = ({target}) => {
      viewer[setting] = target.type === "checkbox" ? target.checked : target.value === "" ? undefined : Number(target.value);
      viewer.arrange();
    };
  };
  connect("with-lanes", model.ranks > 1, "withLanes");
  connect("with-messages", model.messages.length > 0, "withMessages");
  connect("with-memory", model.memory.length > 0, "withMemory");
  connect("microbatch", model.lastMicrobatch >= 0, "microbatch");
  byId("microbatch").max = model.lastMicrobatch;
}

document.title = `${data.verdict}: rehearse ${data.title}`;
byId("title").textContent = data.title;
byId("verdict").textContent = `${{violated: "✕", inconclusive: "?"}[data.verdict] ?? "✓"} ${data.verdict}`;
byId("verdict").className = data.verdict;
byId("summary").textContent = data.summary;
byId("remarks").append(...prose(model.notes.join(" ")), model.isStretched ? " The axis is stretched where work takes no time." : "",
                       data.findings[0]?.marks.length > 0 ? " Near a finding it makes room for names, until you press Whole run." : "");
fillFindings();
fillPorts();
const viewer = new Viewer(model, byId("viewport"), tell);
// Many ranks open with one line each, unless there is a finding to read.
viewer.withLanes = viewer.withMemory = model.ranks <= FewRanks || data.findings[0]?.marks.length > 0;
viewer.arrange();
connectTools();
viewer.showFinding(data.findings[0]);
