// How states, numbers and times are worded and coloured, the same on every page.
import {h} from "./dom.js";

export const FAULTS = {inner: "Inner race", outer: "Outer race", ball: "Ball", cage: "Cage"};

// The worst comes first.
const STATES = {
  fault: "Fault", abnormal: "Abnormal", sensor_fault: "Sensor fault", unknown: "Unknown", normal: "Normal",
  stopped: "Stopped",
};

export function stateName({state, fault}) {
  return state === "fault" && FAULTS[fault] ? `${FAULTS[fault]} fault` : STATES[state] ?? state;
}

// The CSS class of a state.
export function tone({state, severity}) {
  if (state === "fault" || state === "abnormal") return severity ?? "warning";
  return state === "sensor_fault" ? "sensor" : state;
}

export const worstFirst = (a, b) => (tone(b) === "danger") - (tone(a) === "danger")
  || Object.keys(STATES).indexOf(a.state) - Object.keys(STATES).indexOf(b.state);

// Old news of trouble still stands, so only a stale point without any has nothing to show.
export const noData = point => Boolean(point.stale) && point.state === "unknown";

export function stateChip(point) {
  if (noData(point)) return h("span.chip.sensor", "No data");
  return h("span.chip", {class: tone(point)}, stateName(point));
}

export function number(value, digits = 3) {
  if (value == null || Number.isNaN(value)) return "–";
  return Math.abs(value) >= 10 ** (digits - 1) || value === 0 ? value.toFixed(0) : value.toPrecision(digits);
}

export const percent = share => `${Math.round(100 * share)}%`;

export const sentence = text => text ? text[0].toUpperCase() + text.slice(1) : "";

const TIME = new Intl.DateTimeFormat(undefined, {timeStyle: "medium", hourCycle: "h23"});
const DATE = new Intl.DateTimeFormat(undefined, {dateStyle: "medium"});

export const timeOfDay = time => TIME.format(new Date(time));

export const dateAndTime = time => `${DATE.format(new Date(time))} ${timeOfDay(time)}`;

export const lastHeard = point => Boolean(point.stale && point.time) && `Last heard ${dateAndTime(point.time)}`;

export function pointLink(point, capture) {
  return `#/point?${new URLSearchParams(capture ? {name: point, capture} : {name: point})}`;
}
