R"js(
/** Shows the newest of `frames`, with a slider that goes back through the others. */
function timeline(frames, draw) {
  const holder = html("div.stack");
  const step = html("span.soft.small");
  const show = (index) => {
    step.textContent = `step ${count(frames[index].step)}`;
    holder.replaceChildren(...[draw(frames[index])].flat());
  };
  const last = frames.length - 1;
  const oninput = (event) => show(event.target.value);
  const slider =
    html("input", {type: "range", min: 0, max: last, value: last, "aria-label": "Step", oninput});
  show(last);
  return [
    html("div.row", {}, html("h3.grow", {}, frames[0].name), last > 0 && slider, step), holder
  ];
}

function loggedImage({picture, name, shape}) {
  return html(Math.max(shape[0], shape[1]) < 200 ? "img.logged.blocky" : "img.logged",
              {src: picture, alt: name});
}

function loggedSection(run) {
  const histogram = (frames) => {
    const range = extentOf(frames.flatMap((frame) => frame.edges));
    return timeline(frames,
                    (frame) => [histogramChart(frame, colorOf(0), 140, range), statistics(frame)]);
  };
  const isShownElsewhere = (frames) => frames[0].name === "advice" && timeCard(run);
  const texts = (run.text ?? []).filter((frames) => !isShownElsewhere(frames));
  const makers = [
    ...(run.image ?? []).map((frames) => () => timeline(frames, loggedImage)),
    ...texts.map((frames) => () => timeline(frames, (frame) => html("pre", {}, frame.text))),
    ...(run.histogram ?? []).map((frames) => () => histogram(frames)),
  ];
  const cut = Object.keys(run.cut).map(
    (kind) =>
      html("p.note", {},
           `More ${kind} names were logged than this page has room for. TensorBoard shows all.`),
  );
  const body = [cut, cardsOf(makers, (make) => html("div.card", {}, make()))];
  return makers.length + cut.length > 0 &&
    {title: "Images, texts and histograms", short: "Logged", body};
}

function sampleFigure(cells) {
  const pictures = cells.filter((cell) => cell.picture);
  const caption = cells.find((cell) => cell.name === "label" && !cell.picture);
  return html(
    "figure",
    {},
    html("div", {},
         pictures.map(({picture, name}) => html("img", {src: picture, alt: name, title: name}))),
    caption && html("figcaption", {}, caption.text),
  );
}

function inputsSection({inputs}) {
  if (!inputs) return null;
  const {fields, samples} = inputs;
  const hasPictures = samples.some((cells) => cells.some((cell) => cell.picture));
  const across = [8, 8, 4, 2, 2][samples[0]?.filter((cell) => cell.picture).length ?? 0];
  const isDrawn = (cell) =>
    cell.picture || ["mask", "boxes", "points"].includes(cell.kind) || cell.name === "label";
  const listed =
    (samples[0] ?? []).filter((cell) => !hasPictures || !isDrawn(cell)).map((cell) => cell.name);
  const rows =
    samples.slice(0, hasPictures ? 4 : 8)
      .map(
        (cells, index) => [html("span.soft", {}, index + 1),
                           ...listed.map((name) => cells.find((cell) => cell.name === name).text),
  ]);
  const describe = ({name, kind, type, histogram}) => [name,
                                                       kind,
                                                       html("code", {}, type),
                                                       histogram && statistics(histogram),
  ];
  const body = html(
    "div.card",
    {},
    hasPictures && html("div.samples", {style: `--across: ${across}`}, samples.map(sampleFigure)),
    listed.length > 0 && table(["sample", ...listed], rows),
    table(["field", "kind", "type in the batch", "values"], fields.map(describe)),
  );
  return {title: "Inputs", body};
}
)js"
