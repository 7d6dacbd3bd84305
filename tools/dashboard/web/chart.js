// A card with a dygraph in it. Drag to zoom, double-click to go back.
import {h, patch} from "./dom.js";
import {number} from "./words.js";

const FONT = "11px system-ui, sans-serif";

// Its legend writes HTML, and its touch gestures keep a tablet from scrolling past a chart.
Dygraph.PLUGINS.splice(Dygraph.PLUGINS.indexOf(Dygraph.Plugins.Legend), 1);
const {mousedown, dblclick, willDestroyContextMyself} = Dygraph.defaultInteractionModel;

export const colour = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function stroke(context, name, dashes, from, to) {
  context.save();
  context.strokeStyle = colour(name);
  context.setLineDash(dashes);
  context.beginPath();
  context.moveTo(...from);
  context.lineTo(...to);
  context.stroke();
  context.restore();
}

function write(context, text, name, align, x, y) {
  Object.assign(context, {font: FONT, textAlign: align, fillStyle: colour(name)});
  context.fillText(text, x, y);
}

// Dashed levels across the chart: {value, text, tone, left}.
function drawLevels(context, area, graph, levels) {
  for (const {value, text, tone, left} of levels) {
    const y = Math.round(graph.toDomYCoord(value)) + 0.5;
    if (value == null || y < area.y) continue;
    stroke(context, tone ?? "normal", left ? [2, 3] : [6, 4], [area.x, y], [area.x + area.w, y]);
    write(context, text, "quiet", left ? "left" : "right", left ? area.x + 4 : area.x + area.w - 2,
          left && y < area.y + area.h - 14 ? y + 13 : y - 3);
  }
}

// Upright markers: {value, text, tone}. A text that would run into an earlier one moves down.
function drawMarkers(context, area, graph, markers) {
  const taken = [];
  for (const {value, text, tone} of markers) {
    const x = Math.round(graph.toDomXCoord(value)) + 0.5;
    if (x < area.x || x > area.x + area.w - 12) continue;
    let y = area.y + 10;
    while (taken.some(other => other.y === y && Math.abs(other.x - x) < 44)) y += 12;
    taken.push({x, y});
    stroke(context, tone ?? "normal", [3, 3], [x, y + 3], [x, area.y + area.h]);
    write(context, text, tone ?? "quiet", "center", x, y);
  }
}

export class Chart {
  // `describe` words an x value. `options` go to dygraphs.
  constructor(describe, options = {}, ...controls) {
    this.title = h("h3");
    this.reading = h("small");
    this.plot = h("div.plot");
    this.card = h("div.card.padded", h("div.bar", this.title, this.reading, controls), this.plot);
    this.options = {
      interactionModel: {mousedown, dblclick, willDestroyContextMyself},
      axisLineColor: colour("normal"), gridLineColor: colour("page"),
      colors: [colour("trace")], strokeWidth: 1.3, drawGapEdgePoints: true, pointSize: 1.3, rightGap: 2,
      highlightCircleSize: 3,
      underlayCallback: (context, area, graph) => {
        drawLevels(context, area, graph, this.levels);
        drawMarkers(context, area, graph, this.markers);
      },
      highlightCallback: (event, x, points) => patch(this.reading, `${describe(x)}: `,
        points.map(point => `${points.length > 1 ? point.name : ""} ${number(point.yval)}`).join(", ")),
      unhighlightCallback: () => patch(this.reading, this.caption),
      ...options,
      axes: {
        x: {drawGrid: false, pixelsPerLabel: 75, ...options.axis},
        y: {axisLabelWidth: 38, pixelsPerLabel: 32, axisLabelFormatter: value => `${Number(value.toPrecision(4))}`},
      },
    };
    delete this.options.axis;
  }

  // Each row is an x and its values. The card must be on the page.
  show({title, unit, rows, names = ["value"], levels = [], markers = [], caption, options}) {
    Object.assign(this, {levels, markers, caption});
    patch(this.title, title, unit && h("small", ` ${unit}`));
    if (!this.plot.matches(":hover")) patch(this.reading, caption);
    if (!rows.some(row => row.slice(1).some(Number.isFinite))) {
      this.close();
      patch(this.plot, h("p.empty", "Not measured"));
    } else if (this.graph) {
      this.graph.updateOptions({file: rows, ...options});
    } else {
      this.graph = new Dygraph(this.plot, rows, {...this.options, labels: ["x", ...names], ...options});
    }
  }

  close() {
    this.graph?.destroy();
    this.graph = null;
  }
}

// The least and greatest of each stretch of evenly spaced values, so that no peak is lost.
export function thin(values, step, [from, to], stretches = 900) {
  const first = Math.max(0, Math.floor(from / step) - 1);
  const end = Math.min(values.length, Math.ceil(to / step) + 2);
  const length = Math.ceil((end - first) / stretches);
  const rows = [];
  for (let start = first; start < end; start += length) {
    let low = start, high = start;
    for (let i = start; i < Math.min(start + length, end); i++) {
      if (values[i] < values[low]) low = i;
      if (values[i] > values[high]) high = i;
    }
    for (const i of new Set([Math.min(low, high), Math.max(low, high)])) rows.push([i * step, values[i]]);
  }
  return rows;
}
