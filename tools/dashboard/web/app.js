// Picks the page from the address, polls the plant's state, and says when that state is old.
import {alarmsPage, alarmTone, offerActions, waiting} from "./alarms.js";
import {h, patch} from "./dom.js";
import {overviewPage} from "./overview.js";
import {pointPage} from "./point.js";
import {getJson} from "./server.js";
import {dateAndTime, sentence, timeOfDay} from "./words.js";

const POLL_MS = 1000;
const MOST_PROBLEMS = 3;

// A page has `draw(plant)`, and may have `load()` for data of its own and `close()`.
const PAGES = {"#/point": pointPage, "#/alarms": alarmsPage};

let page, plant, failure, answered, timer;

const route = () => location.hash.split("?")[0];

// Without news from the server, what was normal is no longer known to be.
function outOfDate({points, alarms}) {
  const known = point => ["fault", "abnormal", "sensor_fault"].includes(point.state);
  return {
    alarms,
    points: points.map(point => ({
      ...point, stale: true, health: "down",
      ...known(point) ? {} : {state: "unknown", reason: "No current data.", action: null},
    })),
  };
}

function banners() {
  if (failure) {
    const since = answered ? ` Nothing here is newer than ${timeOfDay(answered)}.` : "";
    return h("p.down", `${failure}.${since}`);
  }
  if (!plant.running) {
    const last = Math.max(...plant.points.map(point => point.unix_time * 1000), 0);
    return h("p.down", "The daemon is down, or cannot write its database: see bearingctl status.",
             last > 0 && ` The last data is from ${dateAndTime(last)}.`);
  }
  const problems = new Set(plant.points.filter(point => point.health !== "down")
    .flatMap(point => JSON.parse(point.problems) ?? []));
  const shown = [...problems].slice(0, MOST_PROBLEMS).map(sentence);
  if (problems.size > shown.length) shown.push(`…and ${problems.size - shown.length} more problems`);
  return shown.map(problem => h("p", problem));
}

function draw() {
  patch(document.querySelector("#banners"), banners());
  patch(document.querySelector("#pulse"), plant?.running ? `Live · ${timeOfDay(answered)}` : "Not live");
  const unanswered = plant?.alarms.filter(waiting) ?? [];
  const here = name => route() === name || (name === "#/" && !PAGES[route()]) ? "page" : null;
  patch(document.querySelector("nav"),
        h("a", {href: "#/", "aria-current": here("#/")}, "Overview"),
        h("a", {href: "#/alarms", "aria-current": here("#/alarms")}, "Alarms",
          unanswered.length > 0 && h("span.chip", {class: alarmTone(unanswered[0])}, unanswered.length)));
  document.title = unanswered.length ? `(${unanswered.length}) bearingd` : "bearingd";
  if (plant) page.draw(plant);
}

async function poll() {
  clearTimeout(timer);
  const asked = page;
  const [state, own] = await Promise.allSettled([getJson("plant"), page.load?.()]);
  if (asked !== page) return;
  clearTimeout(timer);
  timer = setTimeout(poll, POLL_MS);
  failure = (state.reason ?? own.reason)?.message;
  if (state.value) {
    plant = {...state.value, running: state.value.points.some(point => point.health && point.health !== "down")};
    answered = Date.now();
  } else if (plant) {
    plant = outOfDate(plant);
  }
  draw();
}

function navigate() {
  const main = document.querySelector("main");
  page?.close?.();
  main.replaceChildren();
  page = (PAGES[route()] ?? overviewPage)(main, new URLSearchParams(location.hash.split("?")[1]), poll);
  poll();
}

document.addEventListener("click", ({target}) => {
  const row = target.closest("[data-link]");
  if (row && !target.closest("a, button")) location.hash = row.dataset.link;
});
document.addEventListener("visibilitychange", poll);
addEventListener("hashchange", navigate);
offerActions(poll);
navigate();
