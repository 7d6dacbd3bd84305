// One point: what it is like now, its alarms, its history and its evidence.
import {activeTable, alarmChip, hiddenAlarm, historyTable} from "./alarms.js";
import {h, patch, tile} from "./dom.js";
import {evidenceSection} from "./evidence.js";
import {getJson} from "./server.js";
import {trendsSection} from "./trends.js";
import {lastHeard, number, percent, sentence, stateChip} from "./words.js";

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
    tile("Speed", amount(point.rpm, "rpm"), point.rpm != null ? `${number(point.rpm / 60)} Hz` : "not known"),
    tile("Network", point.label ?? "–",
         point.label ? `${percent(point.label_share)} agree · ${point.model}` : point.model ?? "no model"),
    tile("Sensor", amount(point.rate_hz && point.rate_hz / 1000, "kHz"), `${point.samples_lost ?? 0} samples lost`));
}

export function pointPage(main, query, refresh) {
  const name = query.get("name") ?? "";
  const present = h("div.stack");
  const trends = trendsSection(name, refresh);
  const evidence = evidenceSection(name, query.get("capture"));
  const past = h("section.stack");
  let events = [];
  main.append(present, trends.element, evidence.element, past);

  async function loadEvents() {
    ({events} = await getJson("history", {point: name}));
  }

  return {
    load: () => Promise.all([trends.load(), evidence.load(), loadEvents()]),
    draw({points, alarms, running}) {
      const point = points.find(each => each.point === name)
        ?? {state: "unknown", stale: true, reason: "the daemon does not watch a point of this name"};
      const own = alarms.filter(alarm => alarm.point === name);
      const hidden = hiddenAlarm(point, own);
      patch(present,
        h("div", h("div.bar.heading", h("h1", name), stateChip(point), hidden && alarmChip(hidden, true),
                   h("b", sentence((hidden ?? point).severity)), h("span.unheard", lastHeard(point))),
          h("p.finding", sentence(point.reason), own.length === 0 && point.action && ` ${point.action}`)),
        readings(point), own.length > 0 && activeTable(own, running, false));
      trends.draw(point);
      evidence.draw(running);
      patch(past, events.length > 0 && [h("h2.section", "Alarm history"), historyTable(events, false)]);
    },
    close() {
      trends.close();
      evidence.close();
    },
  };
}
