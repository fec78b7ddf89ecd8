R"js(
const timeParts = ["data", "step", "validation", "saving", "other"];
const isTimePart = (name) => timeParts.some((part) => name === `time/${part}`);
const curveOf = (run, name) => (Object.hasOwn(run.curves, name) ? run.curves[name] : null);
const curveNames = [...new Set(runs.flatMap((run) => Object.keys(run.curves)))].sort(byName);

/** The loss first, then what else was measured by epoch, and last the machine's figures. */
function rankOf(name) {
  const patterns =
    [/^(train\/|val\/)?loss$/, /^(train|val)\/[^/]+$/, /^[^/]+$/, /^(speed|memory)\//];
  const rank = patterns.findIndex((pattern) => pattern.test(name));
  return rank < 0 ? patterns.length : rank;
}

/** One run's "loss", "train/loss" and "val/loss" share a chart. Several runs share one by name. */
function groupCurves() {
  const groups = new Map();
  const names =
    curveNames.filter((name) => !isTimePart(name)).sort((a, b) => rankOf(a) - rankOf(b));
  for (const name of names) {
    const title = runs.length > 1 ? name : name.replace(/^(train|val)\//, "");
    if (!groups.has(title)) groups.set(title, []);
    runs.forEach((run, index) => {
      const curve = curveOf(run, name);
      const role = name.startsWith("val/") ? 1 : 0;
      const style =
        runs.length > 1 ? {name: run.name, color: colorOf(index)} : {name, color: colorOf(role)};
      const isFaint = runs.length === 1 && name === title && curveOf(run, `train/${name}`) !== null;
      if (curve) groups.get(title).push({...style, isFaint, curve});
    });
  }
  return [...groups];
}

/** The mean over a window around each point, which unlike a running average does not lag. */
function smoothed(values) {
  const reach = Math.floor(values.length / 40);
  return values.map((value, index) => {
    const own = Math.min(reach, index, values.length - 1 - index);
    const near = values.slice(index - own, index + own + 1).filter((one) => one !== null);
    return value === null ? null : sum(near) / near.length;
  });
}

function curveCard(title, members, settings) {
  const lines = members.map(({curve, ...style}) => ({
                              ...style,
                              xs: settings.byTime ? curve.seconds : curve.steps,
                              ys: settings.smooth ? smoothed(curve.values) : curve.values,
                              lows: !settings.smooth && curve.lows ? curve.lows : undefined,
                              highs: !settings.smooth && curve.highs ? curve.highs : undefined,
                              nonFinite: curve.non_finite,
                            }));
  const longest = Math.max(...lines.map((line) => line.xs.at(-1)));
  const [unit, size] = longest > 3 * 3600 ? ["h", 3600] : longest > 180 ? ["min", 60] : ["s", 1];
  const axis = {
    tickX: (at) => `${number(at)} ${unit}`,
    describeX: (at) => `after ${duration(at * size)}`
  };
  if (settings.byTime)
    lines.forEach((line) => (line.xs = line.xs.map((seconds) => seconds / size)));
  const legend = members.map(({name, color, curve, isFaint}) => {
    const mark = swatch(isFaint ? `${color}; opacity: .4` : color);
    return html("span", {}, mark, `${name} `, html("b", {}, number(curve.last[1])));
  });
  const merged = Math.max(...members.map(({curve}) => curve.merged));
  return card(
    title,
    lineChart(lines, {isLog: settings.isLog, ...(settings.byTime && axis)}),
    html("div.row.legend", {}, legend),
    merged > 1 && remark(`A point is the mean of up to ${count(merged)} logged values.`),
  );
}

function curvesSection() {
  const groups = groupCurves();
  if (!groups.length) return null;
  const settings = {filter: ""};
  const holder = html("div");
  const change = (changes) => {
    Object.assign(settings, changes);
    const matches = (name) => name.toLowerCase().includes(settings.filter.toLowerCase());
    const found = groups.filter(([title, members]) =>
                                  matches(title) || members.some(({name}) => matches(name)));
    holder.replaceChildren(
      cardsOf(found, ([title, members]) => curveCard(title, members, settings)));
  };
  const toggle = (name, text) => {
    const onchange = (event) => change({[name]: event.target.checked});
    return html("label", {}, html("input", {type: "checkbox", onchange}), ` ${text}`);
  };
  const oninput = (event) => change({filter: event.target.value});
  change({});
  return {
    title: "Curves",
    controls: [
      toggle("smooth", "Smooth"),
      toggle("isLog", "Log scale"),
      toggle("byTime", "By time"),
      groups.length > 6 &&
        html("input", {type: "search", placeholder: "Filter", "aria-label": "Filter", oninput}),
    ],
    body: holder,
  };
}
)js"
