// One saved waveform of a point: as it is, as spectra with the defect frequencies, and as a field.
import {Chart, thin} from "./chart.js";
import {choices, h, patch} from "./dom.js";
import {command, getFloats, getJson} from "./server.js";
import {dateAndTime, number, sentence, stateChip} from "./words.js";

const LINES = {outer: "BPFO", inner: "BPFI", ball: "2×BSF", cage: "FTF"};
const HARMONICS = 4;
const MM_S2_PER_G = 9806.65;
const VELOCITY_BAND_HZ = [10, 1000]; // ISO 20816-3
const STRETCHES_S = {"0.05 s": 0.05, "0.2 s": 0.2, "1 s": 1, "All": Infinity};
const TRIGGERS = {alarm: "alarm", schedule: "scheduled", request: "requested"};

// A chart of evenly spaced values, which shows more of them as it is zoomed.
function zoomable(unit, moved, ...controls) {
  let content;
  const draw = range => {
    const rows = thin(content.values, content.step, range ?? content.range);
    const top = 1.25 * Math.max(...rows.map(row => Math.abs(row[1]) || 0)) || 1;
    const valueRange = content.signed ? [null, null] : [0, top];
    chart.show({...content, rows, options: {dateWindow: range ?? content.range, valueRange}});
    moved?.(range ?? content.range);
  };
  const chart = new Chart(x => `${number(x, 4)} ${unit}`, {
    strokeWidth: 1,
    axis: {axisLabelFormatter: x => `${Number(x.toPrecision(6))} ${unit}`},
    zoomCallback: (from, to) => draw(chart.graph.isZoomed("x") ? [from, to] : null),
  }, ...controls);
  return {
    card: chart.card, close: () => chart.close(),
    show(wanted, range) {
      content = {range: [0, wanted.values.length * wanted.step], ...wanted};
      draw(range);
    },
  };
}

function defectMarkers({evidence, fault, rpm}) {
  const markers = Object.entries(LINES).flatMap(([name, text]) => {
    const hz = evidence?.defects?.[name]?.hz;
    const count = !hz ? 0 : name === fault ? HARMONICS : 1;
    return Array.from({length: count}, (_, index) =>
      ({value: (index + 1) * hz, text: index ? `×${index + 1}` : text, tone: name === fault ? "danger" : null}));
  }).sort((a, b) => !a.tone - !b.tone);
  return rpm ? [...markers, {value: rpm / 60, text: "shaft"}] : markers;
}

function paintField(canvas, values) {
  const side = Math.sqrt(values.length);
  const image = new ImageData(side, side);
  const pixels = image.data.fill(255);
  for (let i = 0; i < values.length; i++)
    pixels[4 * i] = pixels[4 * i + 1] = pixels[4 * i + 2] = 127.5 * (values[i] + 1);
  Object.assign(canvas, {width: side, height: side}).getContext("2d").putImageData(image, 0, 0);
}

// The first number of a plot is the spacing of the others.
async function getPlot(capture, kind, query) {
  const floats = await getFloats("plot", {capture, kind, ...query});
  return {step: floats[0], values: floats.subarray(1)};
}

// `wanted` names the capture to show. Without it the section follows the newest.
export function evidenceSection(point, wanted) {
  const list = h("select", {"aria-label": "Capture"});
  const download = h("a.button", {download: "", hidden: true}, "Download WAV");
  const take = h("button", "Capture now");
  const notice = h("p.card.empty", {hidden: true});
  const context = h("div.bar.context");
  const field = h("canvas.field", {role: "img", "aria-label": "Gramian angular difference field"});
  const advice = h("small");
  const fieldPlace = h("small");
  const waveform = zoomable("s", showField,
    choices(Object.keys(STRETCHES_S), "0.2 s", choice => showWaveform(stretch = choice)));
  const spectrum = zoomable("Hz", null, choices(["g", "mm/s"], "g", unit => showSpectrum(inVelocity = unit !== "g")));
  const envelope = zoomable("Hz");
  const charts = [waveform, spectrum, envelope];
  const body = h("div.stack", {hidden: true}, context,
    h("div.charts.with-field", waveform.card, h("div.card.padded", h("div.bar", h("h3", "GADF"), fieldPlace), field)),
    h("div.charts", spectrum.card, envelope.card), advice);
  let shown, capture, samples, amplitudes;
  let stretch = "0.2 s", inVelocity = false, closed = false, scroll = Boolean(wanted);

  function say(text) {
    notice.hidden = !text;
    notice.textContent = text;
  }

  async function showField([from, to]) {
    const at = (from + to) / 2;
    const plot = await getPlot(shown, "field", {at}).catch(() => null);
    paintField(field, plot?.values ?? [1]);
    patch(fieldPlace, plot ? `at ${number(at)} s` : "no signal");
  }

  // The end of a capture is where a growing fault is plainest.
  function showWaveform() {
    const end = samples.values.length * samples.step;
    waveform.show({title: "Waveform", unit: capture.unit, signed: true, ...samples},
                  [Math.max(0, end - STRETCHES_S[stretch]), end]);
  }

  function showSpectrum() {
    const {step, values} = amplitudes;
    const [low, high] = VELOCITY_BAND_HZ;
    const velocity = (g, bin) => bin * step < low || capture.unit !== "g" ? NaN : g * MM_S2_PER_G / (2 * Math.PI * bin * step);
    const shaft = capture.condition?.rpm / 60;
    spectrum.show(inVelocity ? {
      title: "Spectrum", unit: "mm/s peak", step, values: values.map(velocity), range: [0, high],
      markers: shaft ? [1, 2, 3].map(order => ({value: order * shaft, text: `${order}×`})) : [],
    } : {title: "Spectrum", unit: `${capture.unit ?? ""} peak`, step, values});
  }

  async function show(name) {
    const [about, ...plots] = await Promise.all([getJson("capture", {name}),
      ...["waveform", "spectrum", "envelope"].map(kind => getPlot(name, kind))]);
    if (closed || name !== shown) return;
    [capture, samples, amplitudes] = [about, ...plots];
    const condition = capture.condition ?? {};
    const band = condition.evidence?.band_hz;
    const markers = defectMarkers(condition);
    say("");
    body.hidden = download.hidden = false;
    download.href = `api/wav?${new URLSearchParams({name})}`;
    download.download = `${name}.wav`;
    patch(context, condition.state && stateChip(condition), h("span.quiet", sentence(condition.reason)),
          capture.label && h("span.chip.stopped", `Labelled ${capture.label}`));
    patch(advice, "To record what this turned out to be: ", h("code", `bearingctl label '${capture.name}' LABEL`));
    showWaveform();
    showSpectrum();
    envelope.show({
      title: "Envelope spectrum", unit: "× mean", markers, ...plots[2],
      caption: band && `${number(band[0])} to ${number(band[1])} Hz`,
      range: [0, (HARMONICS + 0.3) * (condition.evidence?.defects?.inner?.hz ?? 200)],
    });
    if (scroll) element.scrollIntoView();
    scroll = false;
  }

  async function load() {
    const {captures} = await getJson("captures", {point});
    const name = wanted ?? captures[0]?.name;
    const options = captures.map(each => h("option", {value: each.name}, `${dateAndTime(each.time)} · ${TRIGGERS[each.trigger]}`));
    if (name && !captures.some(each => each.name === name)) options.unshift(h("option", {value: name}, name));
    patch(list, options);
    if (list.value !== name) list.value = name;
    list.hidden = !name;
    if (!name) say("No waveform has been saved for this point yet.");
    if (!name || name === shown) return;
    // An alarm names its capture before the seconds after it have been recorded, so try again.
    show(shown = name).catch(error => {
      if (name !== shown) return;
      shown = null;
      body.hidden = download.hidden = true;
      say(`This waveform is still being recorded, or is gone. ${sentence(error.message)}`);
    });
  }

  list.addEventListener("change", () => {
    wanted = list.value;
    load();
  });
  take.addEventListener("click", () => command({command: "capture", point}).then(({results}) => {
    wanted = results[0].name;
    load();
  }, error => say(sentence(error.message))));

  const element = h("section.stack", h("div.bar.section", h("h2", "Evidence"), list, download, take), notice, body);
  return {
    element, load,
    draw(running) { take.disabled = !running; },
    close() {
      closed = true;
      charts.forEach(chart => chart.close());
    },
  };
}
