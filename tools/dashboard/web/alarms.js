// The alarm list, and the dialog that acknowledges and shelves.
import {h, patch, table} from "./dom.js";
import {command, getJson} from "./server.js";
import {dateAndTime, pointLink, sentence, stateName, worstFirst} from "./words.js";

const STATES = {
  unacknowledged: "Unacknowledged", acknowledged: "Acknowledged", shelved: "Shelved",
  returned: "Returned, unacknowledged", normal: "Cleared",
};

export const waiting = alarm => alarm.state === "unacknowledged" || alarm.state === "returned";

export const alarmState = alarm => STATES[alarm.state] ?? alarm.state;

export const alarmTone = alarm => alarm.alarm === "sensor" ? "sensor" : alarm.severity;

// A point's machine alarm, if its cause is still there and the point's state tells less: a damaged
// bearing reads stopped while it stands still.
export function hiddenAlarm(point, alarms) {
  const alarm = alarms.find(each => each.alarm === "machine" && each.active);
  return alarm && worstFirst({state: alarm.condition, severity: alarm.severity}, point) < 0 ? alarm : null;
}

export function alarmChip(alarm, coloured) {
  const name = alarm.condition ? stateName({state: alarm.condition, fault: alarm.fault}) : sentence(alarm.alarm);
  return h("span.chip", {class: coloured ? alarmTone(alarm) : "stopped"}, name);
}

const severity = alarm => alarm.alarm === "machine" && sentence(alarm.severity);

const remark = alarm => [alarm.by, alarm.note].filter(Boolean).join(": ");

function actions(alarm, running) {
  const button = (action, classes) => h(`button${classes}`, {
    "data-action": action, "data-point": alarm.point, "data-alarm": alarm.alarm,
    "data-id": alarm.id, "data-reason": alarm.reason, disabled: !running,
  }, action);
  return h("div.actions",
    alarm.capture && h("a.button", {href: pointLink(alarm.point, alarm.capture)}, "Evidence"),
    button(alarm.state === "shelved" ? "Unshelve" : "Shelve", ""),
    waiting(alarm) && button("Acknowledge", ".primary"));
}

export function activeTable(alarms, running, withPoint) {
  return table([withPoint ? "Point" : "Raised", "Alarm", "Finding|medium", ""], alarms.map(alarm => {
    const standing = alarm.state === "unacknowledged" || alarm.state === "acknowledged";
    const raised = h("small.tight", alarm.raised && dateAndTime(alarm.raised));
    return h("tr", {class: waiting(alarm) ? alarmTone(alarm) : null},
      h("td", withPoint && h("a.name", {href: pointLink(alarm.point)}, alarm.point), raised),
      h("td", alarmChip(alarm, standing), h("small", severity(alarm)), h("small", alarmState(alarm)),
        alarm.shelved_until && h("small.tight", `until ${dateAndTime(alarm.shelved_until)}`)),
      h("td.words.medium", sentence(alarm.reason), h("small", remark(alarm))),
      h("td", actions(alarm, running)));
  }));
}

export function historyTable(events, withPoint) {
  return table(["Time", ...withPoint ? ["Point"] : [], "Alarm", "Change", "Finding|wide"], events.map(event =>
    h("tr", {"data-link": pointLink(event.point, event.capture)},
      h("td.tight.quiet", dateAndTime(event.time)),
      withPoint && h("td", h("a.name", {href: pointLink(event.point, event.capture)}, event.point)),
      h("td", alarmChip(event, false), h("small", severity(event))),
      h("td", alarmState(event), h("small", remark(event))),
      h("td.words.quiet.wide", h("p.brief", {title: event.reason}, sentence(event.reason))))));
}

export function alarmsPage(main) {
  let events = [];
  return {
    async load() {
      ({events} = await getJson("history"));
    },
    draw({alarms, running}) {
      patch(main, h("h2", "Standing alarms"),
        alarms.length ? activeTable(alarms, running, true) : h("p.card.empty", "No alarm stands."),
        h("h2.section", "Recent changes"),
        events.length ? historyTable(events, true) : h("p.card.empty", "No alarm has been raised yet."));
    },
  };
}

// Nobody should sign for an alarm that got worse while they typed.
async function checkUnchanged({id}) {
  const {alarms} = await getJson("plant");
  if (!alarms.some(alarm => `${alarm.id}` === id))
    throw new Error("This alarm has changed meanwhile. Cancel, and look at it again.");
}

// Makes every button with a `data-action` open the dialog. Calls `changed` after a success.
export function offerActions(changed) {
  const dialog = document.querySelector("dialog");
  const form = dialog.querySelector("form");
  const {by, note, seconds, confirm, cancel} = form.elements;
  const say = (selector, text) => { dialog.querySelector(selector).textContent = text; };
  let chosen;

  document.addEventListener("click", ({target}) => {
    if (!target.dataset.action) return;
    chosen = {...target.dataset};
    say("h2", `${chosen.action} the ${chosen.alarm} alarm of ${chosen.point}`);
    say("#finding", sentence(chosen.reason));
    say("#refusal", "");
    say(".primary", chosen.action);
    dialog.querySelector("#duration").hidden = chosen.action !== "Shelve";
    by.value = sessionStorage.getItem("by") ?? "";
    note.value = "";
    dialog.showModal();
  });
  addEventListener("hashchange", () => dialog.close());
  cancel.addEventListener("click", () => dialog.close());
  form.addEventListener("submit", async event => {
    event.preventDefault();
    sessionStorage.setItem("by", by.value);
    const verb = chosen.action === "Acknowledge"
      ? {command: "ack"} : {command: "shelve", seconds: chosen.action === "Shelve" ? Number(seconds.value) : 0};
    confirm.disabled = true;
    try {
      await checkUnchanged(chosen);
      await command({...verb, point: chosen.point, alarm: chosen.alarm, by: by.value, note: note.value || undefined});
      dialog.close();
      changed();
    } catch (error) {
      say("#refusal", sentence(error.message));
    }
    confirm.disabled = false;
  });
}
