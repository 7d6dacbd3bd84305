// Every point, worst first.
import {alarmState} from "./alarms.js";
import {h, patch, svg, table, tile} from "./dom.js";
import {getJson} from "./server.js";
import {number, pointLink, sentence, stateChip, tone} from "./words.js";

const DAY_REFRESH_MS = 30000;
const WIDTH = 120;

const GROUPS = [
  ["Fault", point => point.state === "fault"],
  ["Abnormal", point => point.state === "abnormal"],
  ["Not measured", point => point.state === "sensor_fault" || (point.stale && point.state === "unknown")],
  ["Unknown", point => point.state === "unknown" && !point.stale],
  ["Normal", point => point.state === "normal"],
  ["Stopped", point => point.state === "stopped"],
];

const rowTone = point => point.stale && point.state === "unknown" ? "sensor" : tone(point);

// The velocity as a bar, across the bounds of its ISO zones.
function zoneBar(point) {
  if (point.velocity_mm_s == null || point.zone_cd_mm_s == null) return null;
  const x = value => Math.min(WIDTH, value / point.zone_cd_mm_s * WIDTH * 0.8);
  return svg("svg", {width: WIDTH, height: 10},
    svg("rect", {class: "track", y: 3, width: WIDTH, height: 4}),
    svg("rect", {class: {C: "warning", D: "danger"}[point.zone], y: 3, width: x(point.velocity_mm_s), height: 4}),
    [point.zone_ab_mm_s, point.zone_bc_mm_s, point.zone_cd_mm_s].map(bound =>
      svg("rect", {class: "bound", x: x(bound), width: 1, height: 10})));
}

// A day of acceleration from zero up, over each hour's worst state.
function dayLine(hours = []) {
  const step = WIDTH / 24;
  const x = hour => (23 - hour.hours_ago) * step;
  const top = Math.max(...hours.map(hour => hour.rms)) * 1.1 || 1;
  const corners = hours.filter(hour => hour.rms != null)
    .map(hour => `${x(hour) + step / 2},${(22 * (1 - hour.rms / top)).toFixed(1)}`);
  return svg("svg", {width: WIDTH, height: 28},
    svg("polyline", {points: [corners[0], ...corners].join(" ")}),
    hours.map(hour => svg("rect", {class: tone(hour), x: x(hour), y: 25, width: step, height: 3})));
}

function row(point, alarms, hours) {
  const link = pointLink(point.point);
  return h("tr", {class: `${rowTone(point)}${point.stale ? " stale" : ""}`, "data-link": link},
    h("td", h("a.name", {href: link}, point.point), point.rpm != null && h("small", `${number(point.rpm)} rpm`)),
    h("td.tight", stateChip(point), h("small", sentence(point.severity)), alarms.map(alarm => h("small", alarmState(alarm)))),
    h("td.words.medium", {class: point.severity ? null : "quiet"}, sentence(point.reason)),
    h("td.tight.reading", number(point.velocity_mm_s),
      point.velocity_mm_s != null && h("span.quiet", " mm/s", point.zone && ` · zone ${point.zone}`), zoneBar(point)),
    h("td.tight.reading.wide", number(point.rms), point.rms != null && h("span.quiet", ` ${point.unit ?? ""}`)),
    h("td.wide", dayLine(hours)));
}

export function overviewPage(main) {
  const days = new Map();
  let loaded = -Infinity;
  return {
    async load() {
      if (performance.now() - loaded < DAY_REFRESH_MS) return;
      const {hours} = await getJson("day");
      loaded = performance.now();
      days.clear();
      for (const hour of hours) days.set(hour.point, [...days.get(hour.point) ?? [], hour]);
    },
    draw({points, alarms}) {
      const tiles = GROUPS.map(([title, belongs]) => {
        const members = points.filter(belongs);
        return tile(title, members.length, null, members.length ? rowTone(members[0]) : "quiet");
      });
      const rows = points.map(point =>
        row(point, alarms.filter(alarm => alarm.point === point.point), days.get(point.point)));
      patch(main, h("div.tiles", tiles), rows.length
        ? table(["Point", "State", "Finding|medium", "Velocity", "Acceleration|wide", "Last 24 hours|wide"], rows)
        : h("p.card.empty", "No point has reported yet."));
    },
  };
}
