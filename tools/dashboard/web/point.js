// One point: what it is like now, its alarms, its history and its evidence.
import {activeTable} from "./alarms.js";
import {h, patch, tile} from "./dom.js";
import {evidenceSection} from "./evidence.js";
import {trendsSection} from "./trends.js";
import {dateAndTime, number, percent, sentence, stateChip} from "./words.js";

const amount = (value, unit) => [number(value), value != null && unit && h("small", ` ${unit}`)];

function baselineWords(point) {
  if (point.baseline === "learning") return `baseline ${percent(point.baseline_progress)} learned`;
  if (point.baseline !== "ready") return `baseline ${point.baseline ?? "off"}`;
  return point.rms == null ? "baseline ready" : `${number(point.rms / point.baseline_rms, 2)} × baseline`;
}

function readings(point) {
  return h("div.tiles", {class: point.stale ? "stale" : null},
    tile("Velocity", amount(point.velocity_mm_s, "mm/s"), point.zone ? `ISO zone ${point.zone}` : "no ISO zone",
         {C: "warning", D: "danger"}[point.zone]),
    tile("Acceleration", amount(point.rms, point.unit), baselineWords(point)),
    tile("Kurtosis", amount(point.kurtosis), `crest factor ${number(point.crest, 2)}`),
    tile("Speed", amount(point.rpm, "rpm"), point.rpm ? `${number(point.rpm / 60)} Hz` : "not known"),
    tile("Network", point.label ?? "–",
         point.label ? `${percent(point.label_share)} agree · ${point.model}` : point.model ?? "no model"),
    tile("Sensor", amount(point.rate_hz && point.rate_hz / 1000, "kHz"), `${point.samples_lost ?? 0} samples lost`));
}

export function pointPage(main, query, refresh) {
  const name = query.get("name") ?? "";
  const present = h("div.stack");
  const trends = trendsSection(name, refresh);
  const evidence = evidenceSection(name, query.get("capture"));
  main.append(present, trends.element, evidence.element);
  return {
    load: () => Promise.all([trends.load(), evidence.load()]),
    draw({points, alarms, running}) {
      const point = points.find(each => each.point === name)
        ?? {state: "unknown", stale: true, reason: "the daemon does not watch a point of this name"};
      const own = alarms.filter(alarm => alarm.point === name);
      patch(present,
        h("div", h("div.bar", h("h1", name), stateChip(point), h("b", sentence(point.severity)),
                   Boolean(point.stale && point.time) && h("span.quiet", `last heard ${dateAndTime(point.time)}`)),
          h("p.finding", sentence(point.reason))),
        readings(point), own.length > 0 && activeTable(own, running, false));
      trends.draw(point);
      evidence.draw(running);
    },
    close() {
      trends.close();
      evidence.close();
    },
  };
}
